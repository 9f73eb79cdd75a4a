import Control

extension Command {
  static let core: [Command] = [
    .serve, .check, .query, .compare, .health, .importSettings, readImport,
  ]

  private static let readImport = Command(
    name: ImportProcess.command, summary: "Read an upload for the process that started this one",
    isHidden: true, run: { _ in ImportProcess.main() })
}
