import Platform
import Primitives

/// Writes one file of the state folder off the control loop, one write at a time. Changes that arrive
/// meanwhile share the next write, and what cannot be written is tried again.
final class StateFileWriter {
  /// Replaces the file with the content as of one change. It runs on another thread.
  typealias Write = @Sendable () throws(Failure) -> Void

  /// Why the file does not hold what is in force.
  private(set) var failure: Failure?

  /// What the file holds, in the plural, for messages.
  private let subject: String
  private let loop: EventLoop
  private var overwriteGuard: OverwriteGuard
  private var unsaved: Write?
  private var waiting: [(Failure?) -> Void] = []
  private var isWriting = false
  private lazy var retry = RetryTimer(on: loop) { [unowned self] in writeNext() }

  /// Make it just before reading the file.
  init(of subject: String, at path: String, in folder: StateFolder, loop: EventLoop) {
    self.subject = subject
    self.loop = loop
    overwriteGuard = OverwriteGuard(of: subject, at: path, in: folder)
  }

  /// Whether every write that was asked for is on disk.
  var isSaved: Bool { unsaved == nil && !isWriting && failure == nil }

  /// Calls `completion` once this write or a later one has ended, with the reason if it failed.
  func save(_ write: @escaping Write, completion: @escaping (Failure?) -> Void) {
    unsaved = write
    waiting.append(completion)
    writeNext()
  }

  /// A last attempt at what is waiting for its next, as the process ends. It blocks.
  func flush() {
    guard let unsaved, !isWriting, refusal() == nil else { return }
    try? unsaved()
  }

  /// Leaves the file as it is until pinion restarts.
  func preserveFile(because damage: Failure) {
    overwriteGuard.damage = damage
    failure = damage
  }

  /// Why the file must not be written now.
  func refusal() -> Failure? { overwriteGuard.refusal() }

  private func writeNext() {
    guard !isWriting, let write = unsaved.take() else { return }
    isWriting = true
    let completions = waiting
    waiting = []
    loop.offload { [refusal = refusal()] () -> Failure? in
      if let refusal { return refusal }
      do throws(Failure) { try write() } catch { return error }
      return nil
    } completion: { [self] failure in
      isWriting = false
      note(failure)
      for completion in completions { completion(failure) }
      let isSuperseded = unsaved != nil || isWriting
      guard failure != nil, !isSuperseded else { return writeNext() }
      unsaved = write
      if overwriteGuard.damage == nil { retry.failed() }
    }
  }

  /// Keeps the outcome of a write, and logs the start and the end of a run of failures.
  private func note(_ outcome: Failure?) {
    if let outcome, failure == nil { Log.warning("the \(subject) are not being saved: \(outcome)") }
    if outcome == nil, failure != nil { Log.info("the \(subject) are saved again") }
    if outcome == nil { retry.succeeded() }
    failure = outcome
  }
}
