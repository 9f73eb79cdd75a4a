extension Command {
  static let core: [Command] = []
}
