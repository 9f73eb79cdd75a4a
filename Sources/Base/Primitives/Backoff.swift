/// The waits between attempts at something that the host has refused, such as writing to a full disk.
/// They double from a second to a minute.
package struct Backoff: Sendable {
  private var wait = Interval.zero

  package init() {}

  package mutating func next() -> Interval {
    wait = min(max(wait * 2, .seconds(1)), .minutes(1))
    return wait
  }
}
