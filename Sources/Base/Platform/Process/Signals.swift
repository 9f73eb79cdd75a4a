import CPinion
import Glibc
import Primitives
import Synchronization

/// Brings SIGHUP, SIGINT and SIGTERM to a loop.
///
/// A handler does that, not a signalfd, because child processes would inherit blocked signals.
package enum Signals {
  package enum Request { case reload, stop }

  private static let wakeDescriptor = Atomic<Int32>(-1)
  private static let wantsReload = Atomic(false)
  private static let wantsStop = Atomic(false)

  /// Until `deliver` is called, a reload waits and a stop ends the process at once.
  package static func catchEarly() {
    signal(SIGPIPE, SIG_IGN)
    // A file at its size limit must be a failed write, not the end.
    signal(SIGXFSZ, SIG_IGN)
    for number in [SIGHUP, SIGINT, SIGTERM] {
      signal(number) { number in
        let saved = errno
        let wakeDescriptor = Signals.wakeDescriptor.load(ordering: .acquiring)
        if number == SIGHUP {
          Signals.wantsReload.store(true, ordering: .releasing)
        } else {
          if wakeDescriptor < 0 { _exit(0) }
          Signals.wantsStop.store(true, ordering: .releasing)
        }
        eventfd_write(wakeDescriptor, 1)
        errno = saved
      }
    }
  }

  package static func deliver(on loop: EventLoop, to handler: @escaping (Request) -> Void)
    throws(Failure)
  {
    // The descriptor starts readable, for a reload that has been waiting.
    let descriptor = Descriptor(
      try systemCall(to: "watch signals") { eventfd(1, Int32(EFD_CLOEXEC | EFD_NONBLOCK)) })
    try loop.watch(descriptor.number, for: .readable) { _ in
      descriptor.discardInput()
      if wantsStop.exchange(false, ordering: .acquiring) { handler(.stop) }
      if wantsReload.exchange(false, ordering: .acquiring) { handler(.reload) }
    }
    wakeDescriptor.store(descriptor.number, ordering: .releasing)
  }
}
