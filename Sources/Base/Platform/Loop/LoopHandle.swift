import CPinion
import Glibc
import Primitives
import Synchronization

/// Carries tasks from any thread to one loop, in order.
final class Mailbox: Sendable {
  let signal: Descriptor
  private let tasks = Mutex<[@Sendable () -> Void]>([])

  init() throws(Failure) {
    signal = Descriptor(
      try systemCall(to: "make an event loop") { eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK)) })
  }

  func post(_ task: @escaping @Sendable () -> Void) {
    let isFirst = tasks.withLock {
      $0.append(task)
      return $0.count == 1
    }
    if isFirst { eventfd_write(signal.number, 1) }
  }

  func deliver() {
    var count: eventfd_t = 0
    eventfd_read(signal.number, &count)
    for task in tasks.withLock({ exchange(&$0, with: []) }) { task() }
  }
}

/// Lets any thread run code on a value that belongs to a loop. The value never leaves that loop's
/// thread, which is why the handle may.
package final class LoopHandle<Value>: @unchecked Sendable {
  private let mailbox: Mailbox
  private var value: Value?

  /// Call on the loop's own thread.
  package init(_ value: Value, on loop: EventLoop) {
    mailbox = loop.mailbox
    self.value = value
  }

  deinit {
    // The last reference to the value must be dropped on its own thread too.
    guard value != nil else { return }
    let successor = LoopHandle(mailbox: mailbox)
    swap(&successor.value, &value)
    mailbox.post { successor.value = nil }
  }

  private init(mailbox: Mailbox) { self.mailbox = mailbox }

  package func post(_ task: @escaping @Sendable (Value) -> Void) {
    mailbox.post { if let value = self.value { task(value) } }
  }

  /// Runs `question` on the value's loop, then `completion` on the caller's.
  package func ask<Answer: Sendable>(
    from loop: EventLoop, _ question: @escaping @Sendable (Value) -> Answer,
    completion: @escaping (Answer) -> Void
  ) {
    let caller = LoopHandle<(Answer) -> Void>(completion, on: loop)
    post { caller.finish(with: question($0)) }
  }

  /// Blocks this thread until `task`, on the value's loop, calls its second argument. Returns nil
  /// after `timeout`. Never call it on an event loop.
  package func wait<Answer: Sendable>(
    timeout: Interval, _ task: @escaping @Sendable (Value, @escaping (Answer) -> Void) -> Void
  ) -> Answer? {
    let promise = Promise<Answer>()
    post { task($0, promise.fulfil) }
    return promise.wait(timeout: timeout)
  }

  /// Calls a completion handler on its loop, once.
  package func finish<Answer: Sendable>(with answer: Answer) where Value == (Answer) -> Void {
    mailbox.post { self.value.take()?(answer) }
  }
}

extension EventLoop {
  /// Runs slow or blocking `work` on a new thread, then `completion` on this loop.
  package func offload<Result: Sendable>(
    _ work: @escaping @Sendable () -> Result, completion: @escaping (Result) -> Void
  ) {
    let caller = LoopHandle<(Result) -> Void>(completion, on: self)
    let task: @Sendable () -> Void = { caller.finish(with: work()) }
    // With no thread to be had, late is better than never.
    do { try Thread.detach(name: "pinion-task", task) } catch { task() }
  }
}
