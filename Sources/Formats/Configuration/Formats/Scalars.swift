import Primitives

extension Format<Bool> {
  static var boolean: Format {
    .scalar("true or false", schema: ["type": "boolean"], write: JSON.boolean) {
      switch $0.lowercased() {
      case "true", "yes", "y", "on", "1", "enabled": true
      case "false", "no", "n", "off", "0", "disabled": false
      default: nil
      }
    }
  }
}

extension Format<Int> {
  static func integer(_ range: ClosedRange<Int>) -> Format {
    .scalar(
      "a whole number from \(range.lowerBound) to \(range.upperBound)",
      schema: ["type": "integer", "minimum": range.lowerBound, "maximum": range.upperBound],
      write: JSON.integer
    ) { text in
      Double(typed: text).flatMap(Int.init(exactly:)).flatMap { range.contains($0) ? $0 : nil }
    }
  }

  static func size(_ range: ClosedRange<Int>) -> Format {
    .scalar(
      "a size, such as 64KiB or 8MiB",
      schema: [
        "type": ["string", "integer"], "minimum": range.lowerBound,
        "pattern": "^([0-9][0-9_,.]* ?([KkMmGgTt][Ii]?)?[Bb]?|off)$",
      ], write: { .string($0.asSize) }, parse: Int.init(size:)
    ).within(range, shown: \.asSize)
  }
}

extension Format<Interval> {
  static func duration(_ range: ClosedRange<Interval> = .zero ... .longest) -> Format {
    .scalar(
      "a duration, such as 500ms, 10s, 5m, 24h or 7d",
      schema: [
        "type": ["string", "number"], "minimum": range.lowerBound.inSeconds,
        "pattern": "^(([0-9.]+ ?[A-Za-z]* ?)+|off)$",
      ]
    ) { text in
      // A bare number is seconds; `Interval` would take "1.000" for one.
      if let seconds = Double(typed: text) { return Interval(String(seconds)) }
      return text.meansOff ? .zero : text.contains(where: \.isLetter) ? Interval(text) : nil
    }.within(range, shown: \.description)
  }
}

extension Format where Value: Comparable {
  fileprivate func within(_ range: ClosedRange<Value>, shown: @escaping (Value) -> String) -> Format
  {
    then { value, node throws(Failure) in
      guard range.contains(value) else {
        let bounds = "\(shown(range.lowerBound)) to \(shown(range.upperBound))"
        throw node.failure("\(shown(value)) is out of range. Give a value from \(bounds).")
      }
    }
  }
}

extension Format where Value: CaseIterable & RawRepresentable<String> {
  /// One of an enumeration's words, in any case and with any separator, or a synonym of one.
  static func choice(synonyms: [String: Value] = [:]) -> Format {
    let names = Value.allCases.map(\.rawValue)
    // YAML reads an unquoted 1.3 as a number, and its older version reads off as false.
    let unquoted = names.compactMap { $0 == "off" ? JSON.boolean(false) : Double($0)?.json }
    return .scalar(
      names.alternatives, schema: ["enum": names.map(\.json) + unquoted],
      write: { .string($0.rawValue) }
    ) { text in
      let spelling = (text.meansOff ? "off" : text).comparableSpelling
      return Value.allCases.first { $0.rawValue.comparableSpelling == spelling }
        ?? synonyms.first { $0.key.comparableSpelling == spelling }?.value
    }
  }
}

extension Format<String> {
  static var text: Format { .scalar("text") { $0 } }

  /// What names an upstream, list or group in logs and metrics.
  static var label: Format {
    .scalar("a name of 1 to 100 printable characters") {
      (1...100).contains($0.unicodeScalars.count) && $0.printable == $0 ? $0 : nil
    }
  }
}

extension Format<Timestamp> {
  static var date: Format {
    .scalar(
      "a date in the form 2027-12-01",
      write: { .string($0 == Timestamp($0.date) ? $0.date : $0.description) }
    ) { Timestamp($0) ?? Timestamp(typed: $0) }
  }
}

extension Timestamp {
  /// Reads `2027/12/01`, `1 Dec 2027` or `December 1, 2027`. Refuses `01/12/2027`, which is two
  /// different days on the two sides of the Atlantic.
  fileprivate init?(typed text: String) {
    let months = [
      "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ]
    let words = text.lowercased().split { " ,./-".contains($0) }
    let numbers = words.compactMap { Int($0) }
    let named = months.firstIndex { month in words.contains { $0.hasPrefix(month) } }
    switch (words.count, numbers.count, named) {
    case (3, 3, _): self.init(year: numbers[0], month: numbers[1], day: numbers[2])
    case (3, 2, let month?): self.init(year: numbers[1], month: month + 1, day: numbers[0])
    default: return nil
    }
  }
}

extension String {
  var meansOff: Bool { ["off", "false", "no", "none", "disabled"].contains(lowercased()) }
}

extension Double {
  /// Reads `2048`, `2_048`, `2,048`, `1.5` or `1e+06`. Refuses `2.048`, which much of the world reads as
  /// thousands, and `1,5`.
  fileprivate init?(typed text: some StringProtocol) {
    if text.contains(where: { "eE".contains($0) }), text.first?.isNumber == true {
      self.init(String(text))
      return
    }
    let parts = text.fields(".")
    let groups = parts[0].split(omittingEmptySubsequences: false) { ",_ ".contains($0) }
    let digits = groups.joined() + parts.dropFirst().map { ".\($0)" }.joined()
    guard groups.dropFirst().allSatisfy({ $0.count == 3 }),
      digits.utf8.allSatisfy({ $0.isDigit || $0 == UInt8(ascii: ".") }),
      parts.count == 1 || parts[1].count != 3 || parts[0] == "0"
    else { return nil }
    self.init(digits)
  }
}

extension Int {
  private static let sizePrefixes = ["", "k", "m", "g", "t"]

  /// `KiB`, `Ki` and `K` count in 1,024s; `KB` counts in 1,000s.
  fileprivate init?(size text: String) {
    if text.meansOff {
      self = 0
      return
    }
    let number = Double(typed: text) == nil ? text.prefix { !$0.isLetter } : text[...]
    let unit = text.dropFirst(number.count).lowercased()
    let prefix = ["b", "byte", "bytes"].contains(unit) ? "" : String(unit.prefix(1))
    let rest = prefix.isEmpty ? "" : unit.dropFirst()
    guard let count = Double(typed: number.trimmed), ["", "i", "ib", "b"].contains(rest),
      let power = Self.sizePrefixes.firstIndex(of: prefix)
    else { return nil }
    let bytes = (0..<power).reduce(count) { bytes, _ in bytes * (rest == "b" ? 1000 : 1024) }
    self.init(exactly: bytes.rounded())
  }

  /// In the largest binary unit that loses nothing.
  fileprivate var asSize: String {
    let power = self == 0 ? 0 : Swift.min(trailingZeroBitCount / 10, Self.sizePrefixes.count - 1)
    let unit = power == 0 ? "B" : Self.sizePrefixes[power].uppercased() + "iB"
    return "\(self >> (power * 10))\(unit)"
  }
}
