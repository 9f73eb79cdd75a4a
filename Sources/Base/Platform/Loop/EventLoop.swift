import CPinion
import Glibc
import Primitives

/// What a descriptor is watched for, or ready for.
package struct Readiness: OptionSet, Sendable {
  package var rawValue: UInt32

  package init(rawValue: UInt32) { self.rawValue = rawValue }

  package static var readable: Self { Self(rawValue: EPOLLIN.rawValue) }
  package static var writable: Self { Self(rawValue: EPOLLOUT.rawValue) }
  /// An error or a hang-up. Reported whether watched for or not.
  package static var broken: Self { Self(rawValue: EPOLLERR.rawValue | EPOLLHUP.rawValue) }
}

/// A level-triggered epoll loop. Everything made on a loop is used by that loop's thread alone;
/// other threads reach it through a `LoopHandle`.
///
/// A turn handles ready descriptors, then due timers, then the work put off with `afterEvents`.
package final class EventLoop {
  private struct Watcher {
    var generation: UInt32
    var interest: Readiness
    var handler: (Readiness) -> Void
  }

  /// An array would wrap a bare closure in another, and so allocate.
  private struct Task { var run: () -> Void }

  /// Read once a turn.
  package private(set) var now = Clock.now

  let timers = TimerHeap()
  let mailbox: Mailbox
  /// An input buffer that connections borrow while they read.
  var spareInput = ByteBuffer()
  var spareOutput = ByteBuffer()
  private let epoll: Descriptor
  private var watchers: [Watcher?] = []
  /// The epoll descriptor, then the sockets that are watched beside it.
  private var polled: [pollfd]
  private var generation: UInt32 = 0
  private var deferred: [Task] = []
  private var isStopping = false

  package init() throws(Failure) {
    epoll = Descriptor(
      try systemCall(to: "make an event loop") { epoll_create1(Int32(EPOLL_CLOEXEC)) })
    polled = [pollfd(fd: epoll.number, events: Int16(POLLIN), revents: 0)]
    mailbox = try Mailbox()
    try watch(mailbox.signal.number, for: .readable) { [mailbox] _ in mailbox.deliver() }
  }

  /// Calls `handler` in each turn while the descriptor is ready. Unwatch it before closing it.
  package func watch(
    _ descriptor: Int32, for interest: Readiness, handler: @escaping (Readiness) -> Void
  ) throws(Failure) {
    let watcher = makeWatcher(of: descriptor, for: interest, handler: handler)
    try systemCall(to: "watch a socket") { control(EPOLL_CTL_ADD, descriptor, watcher) }
    watchers[Int(descriptor)] = watcher
  }

  /// The same, for the few sockets that carry most of the packets. epoll stays on a socket's wait
  /// queue, and is called for every datagram that comes or goes. `poll` is there only while it sleeps.
  package func watchBusy(_ descriptor: Int32, handler: @escaping () -> Void) {
    let watcher = makeWatcher(of: descriptor, for: .readable) { _ in handler() }
    watchers[Int(descriptor)] = watcher
    polled.append(pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0))
  }

  package func change(_ descriptor: Int32, to interest: Readiness) {
    guard var watcher = watcher(of: descriptor), watcher.interest != interest else { return }
    watcher.interest = interest
    watchers[Int(descriptor)] = watcher
    _ = control(EPOLL_CTL_MOD, descriptor, watcher)
  }

  package func unwatch(_ descriptor: Int32) {
    guard let watcher = watcher(of: descriptor) else { return }
    if let index = polled.firstIndex(where: { $0.fd == descriptor }) {
      polled.remove(at: index)
    } else {
      _ = control(EPOLL_CTL_DEL, descriptor, watcher)
    }
    watchers[Int(descriptor)] = nil
  }

  /// Runs `task` before the loop next sleeps. Writes made this way share one system call.
  package func afterEvents(_ task: @escaping () -> Void) { deferred.append(Task(run: task)) }

  /// Ends `run` after this turn.
  package func stop() { isStopping = true }

  package func run() {
    var events = [epoll_event](repeating: epoll_event(), count: 64)
    var tasks: [Task] = []
    now = Clock.now
    while true {
      while !deferred.isEmpty {
        swap(&tasks, &deferred)
        for task in tasks { task.run() }
        tasks.removeAll(keepingCapacity: true)
      }
      if isStopping { break }
      let timeout = timers.earliest.map { ($0 - now).pollTimeout } ?? -1
      if polled.count == 1 {
        handleEvents(&events, timeout: timeout)
      } else if handleBusySockets(timeout: timeout) {
        handleEvents(&events, timeout: 0)
      }
      timers.fire(dueBy: now)
    }
    isStopping = false
  }

  /// Waits, handles the busy sockets, and returns whether epoll has events too.
  private func handleBusySockets(timeout: Int32) -> Bool {
    if poll(&polled, nfds_t(polled.count), timeout) < 0 {
      // Memory is short, or the limit on descriptors has sunk below their number. Any may be ready.
      if errno != EINTR { usleep(1000) }
      for index in polled.indices { polled[index].revents = Int16(POLLIN) }
    }
    now = Clock.now
    // A handler may unwatch a socket.
    for index in 1..<polled.count where index < polled.count && polled[index].revents != 0 {
      watcher(of: polled[index].fd)?.handler(.readable)
    }
    return polled[0].revents != 0
  }

  private func handleEvents(_ events: inout [epoll_event], timeout: Int32) {
    let count = epoll_wait(epoll.number, &events, Int32(events.count), timeout)
    now = Clock.now
    for index in 0..<Int(max(count, 0)) { dispatch(events[index]) }
  }

  private func dispatch(_ event: epoll_event) {
    // An earlier handler in this turn may have closed the descriptor, and its number be in use again.
    guard let watcher = watcher(of: Int32(truncatingIfNeeded: event.data.u64)),
      watcher.generation == event.data.u64 >> 32
    else { return }
    watcher.handler(Readiness(rawValue: event.events))
  }

  private func makeWatcher(
    of descriptor: Int32, for interest: Readiness, handler: @escaping (Readiness) -> Void
  ) -> Watcher {
    while watchers.count <= descriptor { watchers.append(nil) }
    generation &+= 1
    return Watcher(generation: generation, interest: interest, handler: handler)
  }

  private func watcher(of descriptor: Int32) -> Watcher? {
    watchers.indices.contains(Int(descriptor)) ? watchers[Int(descriptor)] : nil
  }

  private func control(_ operation: Int32, _ descriptor: Int32, _ watcher: Watcher) -> Int32 {
    let data = epoll_data_t(u64: UInt64(watcher.generation) << 32 | UInt64(descriptor))
    var event = epoll_event(events: watcher.interest.rawValue, data: data)
    return epoll_ctl(epoll.number, operation, descriptor, &event)
  }
}
