import CPinion
import Glibc
import Primitives

/// Reports changes of address and route, a moment after the first of a burst.
package final class NetworkWatcher {
  private static let settlingTime = Interval.milliseconds(150)
  /// Each report may replace connections, so a flapping interface gets few, yet each within a second.
  package static let pacer = Pacer(burst: 8, spacing: .milliseconds(750))

  package private(set) var state = NetworkState()
  /// Gets the states before and after the change, which may be equal.
  package var onChange: (_ before: NetworkState, _ after: NetworkState) -> Void = { _, _ in }

  private let loop: EventLoop
  private let socket: Descriptor
  private var reports = NetworkWatcher.pacer
  private lazy var timer = Timer(on: loop) { [unowned self] in
    reports.record(at: loop.now)
    let before = state
    state = (try? NetworkState(reading: ())) ?? before
    onChange(before, state)
  }

  package init(on loop: EventLoop) throws(Failure) {
    self.loop = loop
    do {
      socket = try Netlink.open(
        groups: RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE
          // IPv4 routes vanish without a word when their interface goes down.
          | RTMGRP_LINK)
      state = try NetworkState(reading: ())
    } catch { throw error.failure(to: "watch the network") }
    try loop.watch(socket.number, for: .readable) { [unowned self] _ in
      socket.discardInput()
      timer.arm(noLaterThan: reports.next(from: loop.now + Self.settlingTime))
    }
  }

  deinit { loop.unwatch(socket.number) }
}
