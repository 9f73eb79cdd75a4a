import Glibc
import Primitives

package enum Clock {
  package static var now: Instant { Instant(sinceBoot: read(CLOCK_BOOTTIME)) }

  package static var wall: Timestamp {
    Timestamp(milliseconds: read(CLOCK_REALTIME).wholeMilliseconds)
  }

  /// How long this machine has been suspended since it booted.
  package static var timeAsleep: Interval { read(CLOCK_BOOTTIME) - read(CLOCK_MONOTONIC) }

  static var timeAwake: Interval { read(CLOCK_MONOTONIC) }

  /// What the wall clock will read at an instant, unless it is set before then.
  package static func wall(at instant: Instant) -> Timestamp {
    Timestamp(
      milliseconds: (bootTime + instant.sinceBoot + Interval(nanoseconds: 500_000))
        .wholeMilliseconds)
  }

  /// The inverse of `wall(at:)`, as far ahead as any duration reaches.
  package static func instant(at time: Timestamp) -> Instant {
    let reading = wall
    let bounded = reading + min(max(time - reading, .zero), .longest)
    return Instant(sinceBoot: .milliseconds(bounded.milliseconds) - bootTime)
  }

  private static var bootTime: Interval { read(CLOCK_REALTIME) - read(CLOCK_BOOTTIME) }

  /// The processor time that this process has used.
  package static var processorTime: Interval { read(CLOCK_PROCESS_CPUTIME_ID) }

  /// What to add to UTC to get this host's local time.
  package static func localOffset(at time: Timestamp) -> Interval {
    .seconds(localFields(at: time).tm_gmtoff)
  }

  /// Minutes since Monday 00:00 in local time.
  package static func minuteOfWeek(at time: Timestamp) -> Int {
    let fields = localFields(at: time)
    // `tm_wday` counts from Sunday.
    return Int(((fields.tm_wday + 6) % 7 * 24 + fields.tm_hour) * 60 + fields.tm_min)
  }

  /// Blocks this thread. Never call it on an event loop.
  package static func sleep(_ length: Interval) {
    var remaining = timespec(length)
    _ = try? systemCall {
      var request = remaining
      return nanosleep(&request, &remaining)
    }
  }

  private static func localFields(at time: Timestamp) -> tm {
    var seconds = time.seconds
    var fields = tm()
    localtime_r(&seconds, &fields)
    return fields
  }

  private static func read(_ clock: clockid_t) -> Interval {
    var time = timespec()
    clock_gettime(clock, &time)
    return Interval(nanoseconds: time.tv_sec &* 1_000_000_000 &+ time.tv_nsec)
  }
}

extension timespec {
  init(_ length: Interval) {
    self.init(tv_sec: length.wholeSeconds, tv_nsec: length.nanoseconds % 1_000_000_000)
  }
}

extension Interval {
  /// Rounded up, so that `poll` and `epoll_wait` never return just before a deadline.
  var pollTimeout: Int32 { Int32(clamping: (max(nanoseconds, 0) + 999_999) / 1_000_000) }
}
