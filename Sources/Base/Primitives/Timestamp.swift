/// A reading of the wall clock, for what people read and what outlives a reboot.
package struct Timestamp: Hashable, Comparable, Sendable {
  /// Since 1970 in UTC. Milliseconds reach the year 9999 that certificates use; nanoseconds do not.
  package var milliseconds: Int

  package init(milliseconds: Int) { self.milliseconds = milliseconds }
  package init(seconds: Int) { milliseconds = seconds * 1000 }

  package var seconds: Int { milliseconds / 1000 }

  package static func < (left: Self, right: Self) -> Bool { left.milliseconds < right.milliseconds }
  package static func + (left: Self, right: Interval) -> Self {
    Timestamp(milliseconds: left.milliseconds + right.wholeMilliseconds)
  }
  package static func - (left: Self, right: Interval) -> Self {
    Timestamp(milliseconds: left.milliseconds - right.wholeMilliseconds)
  }

  /// Saturates at a century, because either side may come from a file or a certificate.
  package static func - (left: Self, right: Self) -> Interval {
    let century = Interval.days(36500).wholeMilliseconds
    let difference = Int(clamping: Int128(left.milliseconds) - Int128(right.milliseconds))
    return .milliseconds(min(max(difference, -century), century))
  }
}

extension Timestamp: CustomStringConvertible {
  private static let day = 86_400_000

  /// Midnight UTC at the start of a day, if the calendar has that day.
  package init?(year: Int, month: Int, day: Int) {
    guard (1970...9999).contains(year), (1...12).contains(month),
      (1...Self.days(inMonth: month, of: year)).contains(day)
    else { return nil }
    let months = (1..<month).reduce(0) { $0 + Self.days(inMonth: $1, of: year) }
    self.init(milliseconds: (Self.days(before: year) + months + day - 1) * Self.day)
  }

  /// Reads `2027-12-01`, or an RFC 3339 time. Without an offset it is UTC.
  package init?(_ text: some StringProtocol) {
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
  package var date: String {
    var days = shown / Self.day
    var year = 1970 + days / 366
    while Self.days(before: year + 1) <= days { year += 1 }
    days -= Self.days(before: year)
    var month = 1
    while days >= Self.days(inMonth: month, of: year) {
      days -= Self.days(inMonth: month, of: year)
      month += 1
    }
    return "\(year)-\(month.padded(to: 2))-\((days + 1).padded(to: 2))"
  }

  /// `13:05:09`, in UTC.
  package var timeOfDay: String {
    let seconds = shown % Self.day / 1000
    return [seconds / 3600, seconds / 60 % 60, seconds % 60].map { $0.padded(to: 2) }
      .joined(separator: ":")
  }

  /// RFC 3339 in UTC, to the millisecond.
  package var description: String { "\(date)T\(timeOfDay).\((shown % 1000).padded(to: 3))Z" }

  private var shown: Int { min(max(milliseconds, 0), Self.days(before: 10000) * Self.day - 1) }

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

  private static func leapYears(through year: Int) -> Int { year / 4 - year / 100 + year / 400 }

  private static func days(before year: Int) -> Int {
    (year - 1970) * 365 + leapYears(through: year - 1) - leapYears(through: 1969)
  }

  private static func days(inMonth month: Int, of year: Int) -> Int {
    if month == 2 { return 28 + leapYears(through: year) - leapYears(through: year - 1) }
    return [4, 6, 9, 11].contains(month) ? 30 : 31
  }
}
