extension Command {
  static let trust: [Command] = [.profile, .importProfile]
}
