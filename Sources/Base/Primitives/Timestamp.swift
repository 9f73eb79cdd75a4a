import Glibc

/// A reading of the wall clock, for what people read and what outlives a reboot.
public struct Timestamp: Hashable, Comparable, Sendable {
  /// Since 1970 in UTC. Milliseconds reach the year 9999 that certificates use; nanoseconds do not.
  public var milliseconds: Int

  @inlinable public init(milliseconds: Int) { self.milliseconds = milliseconds }
  public init(seconds: Int) { milliseconds = seconds * 1000 }

  public var seconds: Int { milliseconds / 1000 }

  @inlinable public static func < (left: Self, right: Self) -> Bool {
    left.milliseconds < right.milliseconds
  }
  @inlinable public static func + (left: Self, right: Interval) -> Self {
    Timestamp(milliseconds: left.milliseconds + right.wholeMilliseconds)
  }
  @inlinable public static func - (left: Self, right: Interval) -> Self {
    Timestamp(milliseconds: left.milliseconds - right.wholeMilliseconds)
  }

  /// Saturates at a century, because either side may come from a file or a certificate.
  @inlinable public static func - (left: Self, right: Self) -> Interval {
    let century = Interval.days(36500).wholeMilliseconds
    let difference = Int(clamping: Int128(left.milliseconds) - Int128(right.milliseconds))
    return .milliseconds(min(max(difference, -century), century))
  }
}

extension Timestamp: CustomStringConvertible {
  /// The last moment of the year 9999.
  private static let latest = 253_402_300_799_999

  /// Midnight UTC at the start of a day, if the calendar has that day.
  public init?(year: Int, month: Int, day: Int) {
    guard (1970...9999).contains(year), (1...12).contains(month),
      (1...31).contains(day)
    else { return nil }
    var fields = tm()
    fields.tm_year = Int32(year - 1900)
    fields.tm_mon = Int32(month - 1)
    fields.tm_mday = Int32(day)
    self.init(seconds: timegm(&fields))
    // `timegm` turns 30 February into a day in March.
    guard fields.tm_mday == day else { return nil }
  }

  /// Reads `2027-12-01`, or an RFC 3339 time. Without an offset it is UTC.
  public init?(_ text: some StringProtocol) {
    let whole = text.uppercased()
    let date = whole.prefix { $0 != "T" && $0 != " " }
    let rest = whole.dropFirst(date.count + 1)
    let clock = rest.prefix { $0.isNumber || $0 == ":" || $0 == "." }
    let fields = date.fields("-").map { Int($0) ?? 0 }
    guard fields.count == 3,
      let midnight = Timestamp(year: fields[0], month: fields[1], day: fields[2]),
      let time = clock.isEmpty ? .zero : Self.time(clock),
      let offset = Self.offset(rest.dropFirst(clock.count).trimmed)
    else { return nil }
    self = midnight + time - offset
  }

  /// `2027-12-01`, in UTC.
  public var date: String {
    let fields = fields
    return
      "\(fields.tm_year + 1900)-\((fields.tm_mon + 1).padded(to: 2))-\(fields.tm_mday.padded(to: 2))"
  }

  /// `13:05:09`, in UTC.
  public var timeOfDay: String {
    let fields = fields
    return [fields.tm_hour, fields.tm_min, fields.tm_sec].map { $0.padded(to: 2) }
      .joined(separator: ":")
  }

  /// RFC 3339 in UTC, to the millisecond.
  public var description: String { "\(date)T\(timeOfDay).\((shown % 1000).padded(to: 3))Z" }

  private var shown: Int { min(max(milliseconds, 0), Self.latest) }

  private var fields: tm {
    var seconds = shown / 1000
    var fields = tm()
    gmtime_r(&seconds, &fields)
    return fields
  }

  private static func time(_ text: Substring) -> Interval? {
    let fields = text.fields(":")
    guard (2...3).contains(fields.count), let hours = UInt8(fields[0]), hours < 24,
      let minutes = UInt8(fields[1]), minutes < 60,
      let seconds = fields.count == 3 ? Double(fields[2]) : 0, (0..<61).contains(seconds)
    else { return nil }
    return .hours(Int(hours)) + .minutes(Int(minutes)) + .milliseconds(Int(seconds * 1000 + 0.5))
  }

  private static func offset(_ text: String) -> Interval? {
    if text.isEmpty || text == "Z" { return .zero }
    guard text.first == "+" || text.first == "-" else { return nil }
    return time(text.dropFirst()).map { $0 * (text.first == "-" ? -1 : 1) }
  }
}
