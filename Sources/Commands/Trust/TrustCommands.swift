extension Command {
  static let trust: [Command] = []
}
