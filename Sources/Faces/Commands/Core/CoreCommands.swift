extension Command {
  static let core: [Command] = [.serve, .check, .query, .compare, .health, .importSettings]
}
