import Glibc
import Primitives

package enum Clock {
  package static var now: Instant { Instant(sinceBoot: read(CLOCK_BOOTTIME)) }

  package static var wall: Timestamp {
    Timestamp(milliseconds: read(CLOCK_REALTIME).wholeMilliseconds)
  }

  /// How long this machine has been suspended since it booted.
  package static var timeAsleep: Interval { read(CLOCK_BOOTTIME) - read(CLOCK_MONOTONIC) }

  /// The processor time that this process has used.
  package static var processorTime: Interval { read(CLOCK_PROCESS_CPUTIME_ID) }

  /// What to add to UTC to get this host's local time.
  package static func localOffset(at time: Timestamp) -> Interval {
    var seconds = time.seconds
    var fields = tm()
    localtime_r(&seconds, &fields)
    return .seconds(fields.tm_gmtoff)
  }

  /// Minutes since Monday 00:00 in local time.
  package static func minuteOfWeek(at time: Timestamp) -> Int {
    // The epoch fell on a Thursday.
    max((time + localOffset(at: time) + .days(3)).seconds, 0) / 60 % (7 * 24 * 60)
  }

  /// Blocks this thread. Never call it on an event loop.
  package static func sleep(_ length: Interval) {
    var remaining = timespec(length)
    _ = try? systemCall {
      var request = remaining
      return nanosleep(&request, &remaining)
    }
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
