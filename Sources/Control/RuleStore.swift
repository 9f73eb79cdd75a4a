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
  /// Why the file could not be read. Saving would overwrite rules that may yet be recovered.
  private var damage: Failure?
  private var unsaved: [ManualRule]?
  private var waiting: [(Failure?) -> Void] = []
  private var isSaving = false
  private lazy var retry = RetryTimer(on: loop) { [unowned self] in writeNext() }

  init(in folder: StateFolder, loop: EventLoop) {
    self.loop = loop
    self.folder = folder
  }

  /// The rules that the last run left.
  func load() -> [ManualRule] {
    do { return try RuleFile.read(stateFolder: folder.path) } catch {
      let advice = "\(error). Mend or remove that file, and restart pinion"
      damage = Failure(advice)
      failure = damage
      Log.error("no manual rule is in force: \(advice).")
      return []
    }
  }

  /// Calls `completion` once these rules, or later ones, are on disk, or with the reason why not.
  func save(_ rules: [ManualRule], completion: @escaping (Failure?) -> Void) {
    if let damage { return completion(damage) }
    unsaved = rules
    waiting.append(completion)
    writeNext()
  }

  /// One write at a time. Changes that arrive meanwhile share the next.
  private func writeNext() {
    guard !isSaving, let rules = unsaved.take() else { return }
    isSaving = true
    let completions = exchange(&waiting, with: [])
    loop.offload { [path = folder.path, refusal = folder.failure] () -> Failure? in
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
      retry.failed()
    }
  }
}
