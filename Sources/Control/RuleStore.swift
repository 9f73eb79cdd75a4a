import Configuration
import Platform
import Primitives
import Resolution

/// Keeps the manual rules in the state folder.
final class RuleStore {
  private let folder: StateFolder
  private let writer: StateFileWriter
  /// The last restore. The file records it, which tells a restore that a crash interrupted from one
  /// that later rules have followed.
  private var restoreID: String?
  private var restored = JSON.null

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
      let saved = try RuleFile.readWithRestoreID(stateFolder: folder.path)
      restoreID = saved.restoreID
      return try finishRestore() ?? saved.rules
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
      { [path = folder.path, restoreID] () throws(Failure) in
        try RuleFile.write(rules, restoreID: restoreID, stateFolder: path)
      },
      completion: completion)
  }

  /// A last attempt at what is unsaved, as the process ends. It blocks.
  func flush() { writer.flush() }

  /// Why the file must not be written now.
  func refusal() -> Failure? { writer.refusal() }

  /// Takes note of a restore whose rules are in `edits.json`, just before they come into force.
  func beginRestore(_ document: JSON) {
    restored = document
    restoreID = RuleFile.restoreID(in: document)
  }

  /// The rules of a restore while their own file lacks them. Until then, `edits.json` must keep them.
  func unsavedRestore() -> JSON {
    if writer.isSaved { restored = .null }
    return restored
  }

  /// The rules of a restore that a crash interrupted, which go into their file now.
  private func finishRestore() throws(Failure) -> [ManualRule]? {
    guard let file = try? EditFile(in: folder.path), file.restoredRules != .null else { return nil }
    var rules: [ManualRule]?
    if restoreID == nil || restoreID != RuleFile.restoreID(in: file.restoredRules) {
      let interrupted = try RuleFile.rules(in: file.restoredRules)
      beginRestore(file.restoredRules)
      do { try RuleFile.write(interrupted, restoreID: restoreID, stateFolder: folder.path) } catch {
        save(interrupted) { _ in }
        return interrupted
      }
      rules = interrupted
    }
    // If this fails, the ID still shows at the next start that the restore is finished.
    try? EditFile(edits: file.edits).write(in: folder.path)
    return rules
  }
}
