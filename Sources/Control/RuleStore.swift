import Configuration
import Platform
import Primitives
import Resolution

/// Keeps the manual rules in the state folder, and writes them off the control loop. What cannot be
/// written is tried again.
final class RuleStore {
  /// Why the file does not hold the rules in force.
  private(set) var failure: Failure?

  private let loop: EventLoop
  private let folder: StateFolder
  /// Why the file has not been read. Saving would overwrite rules that may yet be recovered.
  private var damage: Failure?
  private var unsaved: [ManualRule]?
  private var waiting: [(Failure?) -> Void] = []
  private var isSaving = false
  /// Whether there was no file to read while the folder could not be used, as before a late mount.
  private var mayHaveMissedFile = false
  private lazy var retry = RetryTimer(on: loop) { [unowned self] in writeNext() }

  init(in folder: StateFolder, loop: EventLoop) {
    self.loop = loop
    self.folder = folder
  }

  /// The rules that the last run left.
  func load() -> [ManualRule] {
    mayHaveMissedFile = folder.failure != nil && !RuleFile.exists(stateFolder: folder.path)
    do throws(Failure) {
      if let restored = try finishRestore() { return restored }
      return try RuleFile.read(stateFolder: folder.path)
    } catch {
      let advice = "\(error). Mend or remove that file, and restart pinion"
      damage = Failure(advice)
      failure = damage
      Log.error("no manual rule is in force: \(advice).")
      return []
    }
  }

  /// Calls `completion` once these rules, or later ones, are on disk, or with the reason why not.
  func save(_ rules: [ManualRule], completion: @escaping (Failure?) -> Void) {
    unsaved = rules
    waiting.append(completion)
    writeNext()
  }

  /// A last attempt at what is waiting for its next, as the process ends. It blocks.
  func flush() {
    guard let unsaved, !isSaving, refusal() == nil else { return }
    try? RuleFile.write(unsaved, stateFolder: folder.path)
  }

  /// The rules of a restore that a crash interrupted, which go into their file now.
  private func finishRestore() throws(Failure) -> [ManualRule]? {
    guard let file = try? EditFile(in: folder.path), file.restoredRules != .null else { return nil }
    let rules = try RuleFile.rules(in: file.restoredRules)
    try RuleFile.write(rules, stateFolder: folder.path)
    try EditFile(edits: file.edits).write(in: folder.path)
    return rules
  }

  /// Why the file must not be written now.
  func refusal() -> Failure? {
    if mayHaveMissedFile, folder.failure == nil {
      mayHaveMissedFile = false
      if RuleFile.exists(stateFolder: folder.path) {
        damage = Failure("the saved rules were out of reach when pinion started. Restart it")
      }
    }
    return damage ?? folder.failure
  }

  /// One write at a time. Changes that arrive meanwhile share the next.
  private func writeNext() {
    guard !isSaving, let rules = unsaved.take() else { return }
    isSaving = true
    let completions = exchange(&waiting, with: [])
    loop.offload { [path = folder.path, refusal = refusal()] () -> Failure? in
      if let refusal { return refusal }
      do throws(Failure) { try RuleFile.write(rules, stateFolder: path) } catch { return error }
      return nil
    } completion: { [self] failure in
      isSaving = false
      if failure == nil, self.failure != nil { Log.info("the manual rules are saved again") }
      self.failure = failure
      for completion in completions { completion(failure) }
      if failure == nil { retry.succeeded() }
      guard failure != nil, unsaved == nil else { return writeNext() }
      unsaved = rules
      if damage == nil { retry.failed() }
    }
  }
}
