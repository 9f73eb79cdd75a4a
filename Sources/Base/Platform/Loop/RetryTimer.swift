import Primitives

/// Runs an action again after each failure, with a `Backoff`.
package final class RetryTimer {
  private let timer: Timer
  private var backoff = Backoff()
  /// Whether the last attempt failed, so that a run of failures can be reported once.
  package private(set) var isRetrying = false

  package init(on loop: EventLoop, action: @escaping () -> Void) {
    timer = Timer(on: loop, action: action)
  }

  package func failed() {
    isRetrying = true
    if timer.deadline == nil { timer.arm(after: backoff.next()) }
  }

  package func succeeded() {
    isRetrying = false
    timer.cancel()
    backoff = Backoff()
  }
}
