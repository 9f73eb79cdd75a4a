extension Command {
  static let control: [Command] = []
}
