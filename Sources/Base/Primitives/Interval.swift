/// A length of time. `Duration` is 128 bits wide and divides slowly; the query path needs neither.
public struct Interval: Hashable, Comparable, AdditiveArithmetic, Sendable {
  public var nanoseconds: Int

  @inlinable public init(nanoseconds: Int) { self.nanoseconds = nanoseconds }

  @inlinable public static var zero: Interval { Interval(nanoseconds: 0) }
  @inlinable public static func microseconds(_ count: Int) -> Interval {
    .init(nanoseconds: count * 1000)
  }
  @inlinable public static func milliseconds(_ count: Int) -> Interval {
    .microseconds(count * 1000)
  }
  @inlinable public static func seconds(_ count: Int) -> Interval { .milliseconds(count * 1000) }
  @inlinable public static func minutes(_ count: Int) -> Interval { .seconds(count * 60) }
  @inlinable public static func hours(_ count: Int) -> Interval { .minutes(count * 60) }
  @inlinable public static func days(_ count: Int) -> Interval { .hours(count * 24) }

  @inlinable public var wholeMicroseconds: Int { nanoseconds / 1000 }
  /// To the microsecond, for fields that end in `_ms`.
  public var inMilliseconds: Double { Double(wholeMicroseconds) / 1000 }
  @inlinable public var wholeMilliseconds: Int { nanoseconds / 1_000_000 }
  @inlinable public var wholeSeconds: Int { nanoseconds / 1_000_000_000 }
  @inlinable public var inSeconds: Double { Double(nanoseconds) / 1e9 }
  @inlinable public var asTTL: UInt32 { UInt32(clamping: wholeSeconds) }

  @inlinable public static func < (left: Self, right: Self) -> Bool {
    left.nanoseconds < right.nanoseconds
  }
  @inlinable public static func + (left: Self, right: Self) -> Self {
    Interval(nanoseconds: left.nanoseconds + right.nanoseconds)
  }
  @inlinable public static func - (left: Self, right: Self) -> Self {
    Interval(nanoseconds: left.nanoseconds - right.nanoseconds)
  }
  @inlinable public static func * (left: Self, right: Int) -> Self {
    Interval(nanoseconds: left.nanoseconds * right)
  }
  @inlinable public static func / (left: Self, right: Int) -> Self {
    Interval(nanoseconds: left.nanoseconds / right)
  }
}

extension Interval: CustomStringConvertible {
  /// Ten years: longer than any setting needs, and far from overflow when added to a clock.
  public static var longest: Interval { .days(3650) }

  private static let units: [(names: [String], length: Interval)] = [
    (["d", "day", "days"], .days(1)),
    (["h", "hr", "hrs", "hour", "hours"], .hours(1)),
    (["m", "min", "mins", "minute", "minutes"], .minutes(1)),
    (["s", "sec", "secs", "second", "seconds"], .seconds(1)),
    (["ms", "msec", "millisecond", "milliseconds"], .milliseconds(1)),
    (["w", "week", "weeks"], .days(7)),
  ]

  /// Reads `500ms`, `1.5h`, `1h30m`, `10 minutes` or bare seconds, up to `longest`.
  public init?(_ text: some StringProtocol) {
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
  public var description: String {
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
public struct Instant: Hashable, Comparable, Sendable {
  public var sinceBoot: Interval

  @inlinable public init(sinceBoot: Interval) { self.sinceBoot = sinceBoot }

  @inlinable public static var distantFuture: Instant {
    Instant(sinceBoot: Interval(nanoseconds: .max))
  }

  @inlinable public static func < (left: Self, right: Self) -> Bool {
    left.sinceBoot < right.sinceBoot
  }
  @inlinable public static func - (left: Self, right: Self) -> Interval {
    left.sinceBoot - right.sinceBoot
  }
  @inlinable public static func + (left: Self, right: Interval) -> Self {
    Instant(sinceBoot: left.sinceBoot + right)
  }
  @inlinable public static func - (left: Self, right: Interval) -> Self {
    Instant(sinceBoot: left.sinceBoot - right)
  }
}
