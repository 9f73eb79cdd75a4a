import Platform
import Primitives
import Resolution

/// Keeps the manual rules in the state folder, and writes them off the control loop.
final class RuleStore {

  private let loop: EventLoop
  /// The state folder, or why rules cannot be saved in it.
  private var destination: Result<String, Failure>
  private var unsaved: [ManualRule] = []
  private var waiting: [(Failure?) -> Void] = []
  private var isSaving = false

  init(stateFolder: String?, loop: EventLoop) {
    self.loop = loop
    destination =
      stateFolder.map { .success($0) } ?? .failure(Failure("there is no writable state_dir"))
  }

  /// The rules that the last run left.
  func load() -> [ManualRule] {
    guard case .success(let folder) = destination else { return [] }
    do { return try RuleFile.read(stateFolder: folder) } catch {
      // Saving would overwrite rules that may yet be recovered.
      destination = .failure(Failure("\(error). Mend or remove that file, and restart pinion"))
      Log.error(
        "no manual rule is in force: \(error). Mend or remove that file, and restart pinion.")
      return []
    }
  }

  /// Calls `completion` once these rules, or later ones, are on disk, or with the reason why not.
  func save(_ rules: [ManualRule], completion: @escaping (Failure?) -> Void) {
    unsaved = rules
    waiting.append(completion)
    writeNext()
  }

  /// One write at a time. Changes that arrive meanwhile share the next.
  private func writeNext() {
    guard !isSaving, !waiting.isEmpty else { return }
    isSaving = true
    let completions = exchange(&waiting, with: [])
    let rules = exchange(&unsaved, with: [])
    loop.offload { [destination] () -> Failure? in
      do throws(Failure) { try RuleFile.write(rules, stateFolder: destination.get()) } catch {
        return error
      }
      return nil
    } completion: { [self] failure in
      isSaving = false
      for completion in completions { completion(failure) }
      writeNext()
    }
  }
}
