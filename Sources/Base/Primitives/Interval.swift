/// A length of time. `Duration` is 128 bits wide and divides slowly; the query path needs neither.
package struct Interval: Hashable, Comparable, AdditiveArithmetic, Sendable {
  package var nanoseconds: Int

  package init(nanoseconds: Int) { self.nanoseconds = nanoseconds }

  package static var zero: Interval { Interval(nanoseconds: 0) }
  package static func microseconds(_ count: Int) -> Interval { .init(nanoseconds: count * 1000) }
  package static func milliseconds(_ count: Int) -> Interval { .microseconds(count * 1000) }
  package static func seconds(_ count: Int) -> Interval { .milliseconds(count * 1000) }
  package static func minutes(_ count: Int) -> Interval { .seconds(count * 60) }
  package static func hours(_ count: Int) -> Interval { .minutes(count * 60) }
  package static func days(_ count: Int) -> Interval { .hours(count * 24) }

  package var wholeMicroseconds: Int { nanoseconds / 1000 }
  package var wholeMilliseconds: Int { nanoseconds / 1_000_000 }
  package var wholeSeconds: Int { nanoseconds / 1_000_000_000 }
  package var inSeconds: Double { Double(nanoseconds) / 1e9 }
  package var asTTL: UInt32 { UInt32(clamping: wholeSeconds) }

  package static func < (left: Self, right: Self) -> Bool { left.nanoseconds < right.nanoseconds }
  package static func + (left: Self, right: Self) -> Self {
    Interval(nanoseconds: left.nanoseconds + right.nanoseconds)
  }
  package static func - (left: Self, right: Self) -> Self {
    Interval(nanoseconds: left.nanoseconds - right.nanoseconds)
  }
  package static func * (left: Self, right: Int) -> Self {
    Interval(nanoseconds: left.nanoseconds * right)
  }
  package static func / (left: Self, right: Int) -> Self {
    Interval(nanoseconds: left.nanoseconds / right)
  }
}

extension Interval: CustomStringConvertible {
  /// Ten years: longer than any setting needs, and far from overflow when added to a clock.
  package static var longest: Interval { .days(3650) }

  private static let units: [(names: [String], length: Interval)] = [
    (["d", "day", "days"], .days(1)),
    (["h", "hr", "hrs", "hour", "hours"], .hours(1)),
    (["m", "min", "mins", "minute", "minutes"], .minutes(1)),
    (["s", "sec", "secs", "second", "seconds"], .seconds(1)),
    (["ms", "msec", "millisecond", "milliseconds"], .milliseconds(1)),
    (["w", "week", "weeks"], .days(7)),
  ]

  /// Reads `500ms`, `1.5h`, `1h30m`, `10 minutes` or bare seconds, up to `longest`.
  package init?(_ text: some StringProtocol) {
    let words = text.lowercased().trimmed
    var rest = Substring(words.allSatisfy { $0.isNumber || $0 == "." } ? words + "s" : words)
    var total = 0.0
    while !rest.isEmpty {
      let number = rest.prefix { $0.isNumber || $0 == "." }
      rest = rest.dropFirst(number.count).drop { $0 == " " }
      let name = rest.prefix(while: \.isLetter)
      rest = rest.dropFirst(name.count).drop { $0 == " " }
      guard let count = Double(number),
        let unit = Self.units.first(where: { $0.names.contains(String(name)) })
      else { return nil }
      total += count * Double(unit.length.nanoseconds)
    }
    guard total <= Double(Self.longest.nanoseconds) else { return nil }
    self.init(nanoseconds: Int(total.rounded()))
  }

  /// The form that the configuration accepts, to the millisecond: `1h30m`.
  package var description: String {
    var rest = nanoseconds
    var text = ""
    for unit in Self.units where rest >= unit.length.nanoseconds {
      text += "\(rest / unit.length.nanoseconds)\(unit.names[0])"
      rest %= unit.length.nanoseconds
    }
    return text.isEmpty ? "0s" : text
  }
}

/// A reading of the clock that runs from boot, during suspend too, and never steps.
package struct Instant: Hashable, Comparable, Sendable {
  package var sinceBoot: Interval

  package init(sinceBoot: Interval) { self.sinceBoot = sinceBoot }

  package static var distantFuture: Instant { Instant(sinceBoot: Interval(nanoseconds: .max)) }

  package static func < (left: Self, right: Self) -> Bool { left.sinceBoot < right.sinceBoot }
  package static func - (left: Self, right: Self) -> Interval { left.sinceBoot - right.sinceBoot }
  package static func + (left: Self, right: Interval) -> Self {
    Instant(sinceBoot: left.sinceBoot + right)
  }
  package static func - (left: Self, right: Interval) -> Self {
    Instant(sinceBoot: left.sinceBoot - right)
  }
}
