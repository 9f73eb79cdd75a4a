extension Command {
  static let core: [Command] = [.check, .query, .health]
}
