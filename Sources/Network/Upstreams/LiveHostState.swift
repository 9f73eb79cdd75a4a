import Platform
import Primitives
import Resolution

/// This host's clock and neighbours.
package final class LiveHostState: HostState {
  /// The last reading. Local time takes a lock and a table to work out, so that is done once a minute.
  private var minute = (number: -1, ofWeek: 0)

  package init() {}

  package var wallTime: Timestamp { Clock.wall }

  package var timeOfWeek: Interval {
    let now = Clock.wall
    let (number, rest) = now.milliseconds.quotientAndRemainder(dividingBy: 60_000)
    if number != minute.number { minute = (number, Clock.minuteOfWeek(at: now)) }
    return .minutes(minute.ofWeek) + .milliseconds(rest)
  }

  package func solicit(_ neighbour: Peer) { NeighbourTable.solicit(neighbour) }
}
