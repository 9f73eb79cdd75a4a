import Platform
import Primitives

extension Option {
  static var period: [Option] {
    [
      Option(
        "since", value: "TIME", "From then on: 2h, 7d, yesterday, 21:00 or \"2027-01-31 08:00\""),
      Option("until", value: "TIME", "Only before then. A time without a zone is local."),
    ]
  }
}

extension Invocation {
  /// `--since` and `--until`, as the API takes them.
  func period() throws(Failure) -> [String: String?] {
    let now = Clock.wall
    var values: [String: String?] = [:]
    for name in ["since", "until"] {
      values[name] = try value(name, as: "a time, such as 2h, yesterday, 21:00 or 2027-01-31") {
        Timestamp(typed: $0, now: now, offset: Clock.localOffset(at:))?.description
      }
    }
    return values
  }
}

extension Timestamp {
  /// Reads `2h`, `2 hours ago`, `now`, a day, a time of day, or both. A day is a date, `today` or
  /// `yesterday`. A time of day alone is the last such time. `offset` gives the local zone's.
  init?(typed text: String, now: Timestamp, offset: (Timestamp) -> Interval) {
    let words = text.lowercased().trimmed
    let length = words.hasSuffix("ago") ? words.dropLast(3) : words.drop { $0 == "-" }
    if let age = words == "now" ? .zero : length.trimmed.isEmpty ? nil : Interval(length) {
      self = now - age
      return
    }
    let hasZone = words.dropFirst("2027-1-1 0".count).contains { "z+-".contains($0) }
    if hasZone, let exact = Timestamp(words) {
      self = exact
      return
    }
    // These readings are of the local clock, as if that were UTC.
    let present = now + offset(now)
    guard let reading = Self.reading(words, present: present) else { return nil }
    self = reading - offset(reading - offset(reading))
  }

  private static func reading(_ words: String, present: Timestamp) -> Timestamp? {
    if let whole = Timestamp(words) { return whole }
    guard let today = Timestamp(present.date) else { return nil }
    if let time = timeOfDay(words) {
      return today + time > present ? today + time - .days(1) : today + time
    }
    let first = words.prefix { $0 != " " }
    let rest = words.dropFirst(first.count).trimmed
    let named = ["today": today, "yesterday": today - .days(1)][first]
    guard let day = named ?? Timestamp(String(first.map { $0 == "/" ? "-" : $0 })) else {
      return nil
    }
    return rest.isEmpty ? day : timeOfDay(rest).map { day + $0 }
  }

  /// Reads `21:00`, `21:00:30`, `9pm` or `9:30 pm`.
  private static func timeOfDay(_ text: String) -> Interval? {
    let isTwelveHour = text.hasSuffix("am") || text.hasSuffix("pm")
    var clock = text.dropLast(isTwelveHour ? 2 : 0).trimmed
    if isTwelveHour, !clock.contains(":") { clock += ":00" }
    guard clock.contains(":"), clock.allSatisfy({ $0.isNumber || $0 == ":" }),
      let time = Timestamp("1970-01-01 \(clock)").map({ $0 - Timestamp(seconds: 0) })
    else { return nil }
    guard isTwelveHour else { return time }
    guard time >= .hours(1), time < .hours(13) else { return nil }
    return (time >= .hours(12) ? time - .hours(12) : time) + .hours(text.hasSuffix("pm") ? 12 : 0)
  }
}

extension JSON {
  /// A time, on this host's clock. Empty for null.
  var asLocalTime: String {
    guard let time = string.flatMap({ Timestamp($0) }) else { return "" }
    let local = time + Clock.localOffset(at: time)
    return "\(local.date) \(local.timeOfDay)"
  }
}
