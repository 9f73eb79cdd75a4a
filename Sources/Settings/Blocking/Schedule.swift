import Primitives

/// Weekly periods in local time, such as `sun-thu 21:00-07:00; sat,sun 13:00-15:00`.
///
/// A period that ends before it starts runs past midnight, and its days are those it starts on.
package struct Schedule: Hashable, CustomStringConvertible, Sendable {
  private static let minutesPerDay = 24 * 60
  private static let minutesPerWeek = 7 * minutesPerDay
  private static let dayNames = [
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
  ]

  /// Minutes since Monday 00:00. Sunday's periods may reach into the next week.
  private(set) var periods: [Range<Int>] = []
  package let description: String

  package init(parsing texts: [String]) throws(Failure) {
    let entries = texts.flatMap { $0.split { $0 == ";" || $0.isNewline } }.map(\.trimmed)
      .filter { !$0.isEmpty }
    description = entries.joined(separator: "; ")
    for entry in entries.isEmpty ? [""] : entries {
      guard let found = Self.periods(in: entry) else {
        throw .usage(
          "\(entry.quoted) is not a schedule. Write days, then times on the 24-hour clock, "
            + "such as \"mon-fri 21:00-07:00\", with a semicolon before further days")
      }
      periods += found
      guard periods.count <= ListLimits.details else {
        throw .usage("there are more than \(ListLimits.details) periods in a week. Join some")
      }
    }
  }

  /// `minuteOfWeek` is 0 on Monday at 00:00.
  package func contains(minuteOfWeek: Int) -> Bool {
    periods.contains {
      $0.contains(minuteOfWeek) || $0.contains(minuteOfWeek &+ Self.minutesPerWeek)
    }
  }

  /// How many minutes after this one a period next starts or ends.
  package func minutesToNextEdge(from minuteOfWeek: Int) -> Int {
    func distance(to edge: Int) -> Int {
      (edge &+ Self.minutesPerWeek &- minuteOfWeek &- 1) % Self.minutesPerWeek &+ 1
    }
    return periods.reduce(Self.minutesPerWeek) {
      min($0, distance(to: $1.lowerBound), distance(to: $1.upperBound))
    }
  }

  /// Whether it holds whenever another does. No schedule holds always.
  func covers(_ other: Schedule?) -> Bool {
    let wanted = other?.periods ?? [0..<Self.minutesPerWeek]
    // A gap begins where a wanted period starts, or where one of these ends.
    let edges = wanted.map(\.lowerBound) + periods.map { $0.upperBound % Self.minutesPerWeek }
    return edges.allSatisfy {
      contains(minuteOfWeek: $0) || other?.contains(minuteOfWeek: $0) == false
    }
  }

  private static func periods(in entry: String) -> [Range<Int>]? {
    let joined = entry.lowercased().split(omittingEmptySubsequences: false) { "-–—".contains($0) }
      .map(\.trimmed).joined(separator: "-")
    var days: Set<Int> = []
    var times: [Range<Int>] = []
    for word in joined.split(whereSeparator: { $0 == "," || $0.isWhitespace }) {
      if times.isEmpty, let named = self.days(in: word) {
        days.formUnion(named)
      } else if let range = minutes(in: word) {
        times.append(range)
      } else {
        return nil
      }
    }
    guard !days.isEmpty || !times.isEmpty else { return nil }
    return (days.isEmpty ? Array(0..<7) : days.sorted()).flatMap { day in
      (times.isEmpty ? [0..<minutesPerDay] : times).map {
        day * minutesPerDay + $0.lowerBound..<day * minutesPerDay + $0.upperBound
      }
    }
  }

  private static func days(in word: Substring) -> [Int]? {
    switch word {
    case "daily": return Array(0..<7)
    case "weekdays": return Array(0..<5)
    case "weekend", "weekends": return [5, 6]
    default: break
    }
    let ends = word.fields("-").map { name in
      name.count >= 2 ? dayNames.firstIndex { $0.hasPrefix(name) } : nil
    }
    guard ends.count <= 2, let first = ends[0], let last = ends[ends.count - 1] else { return nil }
    return (0...(last - first + 7) % 7).map { (first + $0) % 7 }
  }

  private static func minutes(in word: Substring) -> Range<Int>? {
    let ends = word.fields("-").map(minuteOfDay)
    guard ends.count == 2, let start = ends[0], let end = ends[1], start < minutesPerDay else {
      return nil
    }
    return start..<(end > start ? end : end + minutesPerDay)
  }

  private static func minuteOfDay(_ text: Substring) -> Int? {
    let parts = text.fields(":")
    guard parts.count == 2, parts[1].count == 2, let hour = UInt8(parts[0]),
      let minute = UInt8(parts[1]), minute < 60
    else { return nil }
    let total = Int(hour) * 60 + Int(minute)
    return total <= minutesPerDay ? total : nil
  }
}
