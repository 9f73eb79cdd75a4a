import Primitives

// The API's answers as words.
extension JSON {
  /// Safe for a terminal. Empty for null.
  var shown: String { self == .null ? "" : (string ?? text).printable }

  var elements: [JSON] { array ?? [] }

  /// "1 rule", "2 rules".
  func counting(_ noun: String) -> String { "\(shown) \(noun)\(integer == 1 ? "" : "s")" }

  /// A number of seconds, to two units: `1h30m`.
  var asLength: String {
    let seconds = Int(min(max(number ?? 0, 0), Interval.longest.inSeconds).rounded())
    let step = seconds >= 86400 ? 3600 : seconds >= 3600 ? 60 : 1
    return Interval.seconds((seconds + step / 2) / step * step).description
  }

  var asMilliseconds: String {
    number.map { "\(($0 * 10).rounded() / 10) ms" } ?? "-"
  }

  /// For an object with `client` and `client_name`.
  var clientLabel: String {
    self["client_name"] == .null || self["client_name"] == self["client"]
      ? self["client"].shown : "\(self["client_name"].shown) (\(self["client"].shown))"
  }

  /// For an object with `pauses`.
  var pauseSentences: [String] {
    let sentences = self["pauses"].elements.map { pause in
      let whom = pause["client"] == .null ? "everyone" : pause.clientLabel
      let kept = pause["keep_schedules"] == .boolean(true) ? " Scheduled groups stay in force." : ""
      return "Blocking is paused for \(whom), for \(pause["remaining_seconds"].asLength).\(kept)"
    }
    return sentences.isEmpty ? ["Blocking is on."] : sentences
  }

  /// For an object with `problems`, styled.
  var problemSentences: [String] {
    self["problems"].elements.map { problem in
      let lines = (problem["message"].string ?? "").fields("\n").map(\.printable)
      return Style.bad.applied(to: lines.joined(separator: "\n"))
    }
  }

  /// For an object with `portal`. Nil while that is off.
  var portalSentence: String? {
    let portal = self["portal"]
    guard portal != .null else { return nil }
    let resolvers = portal["resolvers"].elements.map(\.shown).joined(separator: ", ")
    return "Portal mode: for \(portal["remaining_seconds"].asLength), names go in clear text to "
      + "\(resolvers). \"pinion portal off\" ends it."
  }
}
