extension Command {
  static let trust: [Command] = [.pins, .doctor, .profile]
}
