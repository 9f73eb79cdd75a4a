import Configuration
import Platform
import Primitives
import Resolution

/// Keeps the manual rules in the state folder.
final class RuleStore {
  private let folder: StateFolder
  private let writer: StateFileWriter

  init(in folder: StateFolder, loop: EventLoop) {
    self.folder = folder
    writer = StateFileWriter(
      of: "manual rules", at: RuleFile.path(in: folder.path), in: folder, loop: loop)
  }

  /// Why the file does not hold the rules in force.
  var failure: Failure? { writer.failure }

  /// The rules that the last run left.
  func load() -> [ManualRule] {
    do throws(Failure) {
      if let restored = try finishRestore() { return restored }
      return try RuleFile.read(stateFolder: folder.path)
    } catch {
      let advice = "\(error). Mend or remove that file, and restart pinion"
      writer.preserveFile(because: Failure(advice))
      Log.error("no manual rule is in force: \(advice).")
      return []
    }
  }

  /// Calls `completion` once these rules, or later ones, are on disk, or with the reason why not.
  func save(_ rules: [ManualRule], completion: @escaping (Failure?) -> Void) {
    writer.save(
      { [path = folder.path] () throws(Failure) in try RuleFile.write(rules, stateFolder: path) },
      completion: completion)
  }

  /// A last attempt at what is unsaved, as the process ends. It blocks.
  func flush() { writer.flush() }

  /// Why the file must not be written now.
  func refusal() -> Failure? { writer.refusal() }

  /// The rules of a restore that a crash interrupted, which go into their file now.
  private func finishRestore() throws(Failure) -> [ManualRule]? {
    guard let file = try? EditFile(in: folder.path), file.restoredRules != .null else { return nil }
    let rules = try RuleFile.rules(in: file.restoredRules)
    try RuleFile.write(rules, stateFolder: folder.path)
    try EditFile(edits: file.edits).write(in: folder.path)
    return rules
  }
}
