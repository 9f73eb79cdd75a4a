import Glibc
import Primitives

/// Runs calls into a library that cannot be told to wait, so that one of its callbacks can wait
/// while the loop goes on.
///
/// A call runs on a thread of its own, but in turns with the loop's thread and never beside it. So it
/// may use whatever belongs to the loop. Its owner must not enter the library while `isSuspended`, and
/// must `cancel` before it frees anything that the call uses.
package final class Coroutine {
  /// What the two threads share. Only the one whose turn it is touches it.
  private final class Context: @unchecked Sendable {
    let resumed = Semaphore()
    let yielded = Semaphore()
    let mailbox: Mailbox
    weak var owner: Coroutine?
    /// The call that has not returned yet. The thread ends when it is resumed without one.
    var call: (() -> Void)?
    var isCancelled = false

    init(mailbox: Mailbox) { self.mailbox = mailbox }

    func serve() {
      pthread_setspecific(Coroutine.contextKey, Unmanaged.passUnretained(self).toOpaque())
      resumed.wait()
      while call != nil {
        call?()
        call = nil
        yield()
      }
    }

    func yield() {
      yielded.signal()
      resumed.wait()
    }

    func resume() {
      resumed.signal()
      yielded.wait()
    }
  }

  private static let contextKey = {
    var key = pthread_key_t()
    pthread_key_create(&key, nil)
    return key
  }()

  /// Called with true when a call starts to wait, and with false when it stops.
  package var onSuspension: (Bool) -> Void = { _ in }

  private let context: Context
  private var completion: (() -> Void)?

  package init(on loop: EventLoop) throws(Failure) {
    let context = Context(mailbox: loop.mailbox)
    try Thread.detach(name: "pinion-tls") { context.serve() }
    self.context = context
    context.owner = self
  }

  deinit {
    cancel()
    context.resumed.signal()
  }

  package var isSuspended: Bool { context.call != nil }

  /// Whether this thread runs a call that its owner has given up, and that should report nothing.
  package static var isCancelled: Bool { current?.isCancelled == true }

  /// Runs `call`, and then `completion` on the loop: before this returns, unless the call waits.
  package func run<Result>(_ call: @escaping () -> Result, completion: @escaping (Result) -> Void) {
    var result: Result?
    context.call = { result = call() }
    self.completion = { result.map(completion) }
    advance()
  }

  /// Makes a suspended call finish now, without its answer and without its completion.
  package func cancel() {
    guard isSuspended else { return }
    completion = nil
    context.isCancelled = true
    context.resume()
  }

  /// Waits for the answer that `ask` gets on another thread. Inside `run`, the loop goes on meanwhile,
  /// and nil means that the call was cancelled. Elsewhere, this blocks for up to `timeout`.
  package static func wait<Answer: Sendable>(
    timeout: Interval, _ ask: (@escaping @Sendable (Answer) -> Void) -> Void
  ) -> Answer? {
    let promise = Promise<Answer>()
    guard let context = current else {
      ask(promise.fulfil)
      return promise.wait(timeout: timeout)
    }
    guard !context.isCancelled else { return nil }
    ask { answer in
      promise.fulfil(answer)
      context.mailbox.post { context.owner?.wake() }
    }
    context.yield()
    return context.isCancelled ? nil : promise.wait(timeout: .zero)
  }

  private static var current: Context? {
    pthread_getspecific(contextKey).map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func wake() {
    guard isSuspended else { return }
    onSuspension(false)
    advance()
  }

  private func advance() {
    context.resume()
    if isSuspended { onSuspension(true) } else { completion.take()?() }
  }
}
