extension Command {
  static let filtering: [Command] = []
}
