import Control
import Primitives

extension Command {
  static let core: [Command] = [
    .serve, .check, .query, .compare, .health, .importSettings, readImport,
  ]

  private static let readImport = Command(
    name: ImportProcess.command, summary: "Read an upload for the process that started this one",
    arguments: [Argument("BYTES", "The most memory to take")], isHidden: true
  ) { invocation throws(Failure) in
    ImportProcess.main(memory: try invocation.required("BYTES", as: "a number") { Int($0) })
  }
}
