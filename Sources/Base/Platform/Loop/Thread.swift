import CPinion
import Glibc
import Primitives
import Synchronization

package enum Thread {
  private final class Start {
    let name: String
    let body: @Sendable () -> Void

    init(name: String, body: @escaping @Sendable () -> Void) {
      self.name = name
      self.body = body
    }
  }

  package static func detach(name: String, _ body: @escaping @Sendable () -> Void) throws(Failure) {
    let start = Unmanaged.passRetained(Start(name: name, body: body))
    var thread = pthread_t()
    let status = pthread_create(
      &thread, nil,
      { pointer in
        guard let pointer else { return nil }
        let start = Unmanaged<Start>.fromOpaque(pointer).takeRetainedValue()
        pinion_name_thread(start.name)
        start.body()
        return nil
      }, start.toOpaque())
    guard status == 0 else {
      start.release()
      throw SystemError(status).failure(to: "start a thread")
    }
    pthread_detach(thread)
  }

  /// Tells the scheduler that this thread works in short bursts. From Linux 6.12, it then takes the
  /// processor as it wakes, where it would wait milliseconds for a list's compiler to use up its
  /// time slice. Its share stays the same.
  package static func preferShortTurns() { pinion_set_time_slice(100_000) }
}

/// Lets one thread sleep until another has something for it.
package final class Semaphore: @unchecked Sendable {
  private let storage = UnsafeMutablePointer<sem_t>.allocate(capacity: 1)

  package init() { sem_init(storage, 0, 0) }

  deinit {
    sem_destroy(storage)
    storage.deallocate()
  }

  package func signal() { sem_post(storage) }

  package func wait() { _ = try? systemCall { sem_wait(storage) } }

  /// Waits for a signal, and returns false if the time ran out first.
  package func wait(timeout: Interval) -> Bool {
    var deadline = timespec(Clock.timeAwake + max(timeout, .zero))
    return (try? systemCall { pinion_wait_monotonic(storage, &deadline) }) != nil
  }
}

/// One value, handed from one thread to another that waits for it.
package final class Promise<Value: Sendable>: Sendable {
  private let value = Mutex<Value?>(nil)
  private let ready = Semaphore()

  package init() {}

  package func fulfil(_ result: Value) {
    value.withLock { $0 = result }
    ready.signal()
  }

  package func wait(timeout: Interval) -> Value? {
    ready.wait(timeout: timeout) ? value.withLock { $0 } : nil
  }
}
