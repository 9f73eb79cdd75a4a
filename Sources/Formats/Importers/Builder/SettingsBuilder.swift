import Configuration
import DNSWire
import Primitives
import Settings

/// Gathers settings and notes for an importer. An entry that pinion cannot use becomes a note.
final class SettingsBuilder {
  private static let noteLimit = 1000

  let peer: String
  /// For the keys that have no method here.
  var settings = Settings()
  /// For clients in no group.
  var general = RuleSet()
  /// Rules that stand for a peer's settings, and so hold for every client, whatever its group.
  var commonRules: [String] = []
  var upstreams = UpstreamTable()
  /// In the order in which they apply to a client that several match.
  var clientUpstreams: [ClientUpstreams] = []
  var groupNames: Set<String> = []
  /// Each name and each way to match that a device has taken.
  var takenByDevices: Set<ClientMatcher> = []
  private var room = 4 * ListLimits.total
  private var comments: [String] = []
  private var allNotes: [ImportNote] = []
  private var seenNotes: Set<ImportNote> = []

  /// Whether the defaults stand in for the peer's general upstreams.
  var hasStandInUpstreams = false

  init(peer: String) { self.peer = peer }

  var notes: [ImportNote] {
    ImportNote.Severity.allCases.flatMap { severity in allNotes.filter { $0.severity == severity } }
  }

  /// Counts entries that are about to be copied, and says whether there is room for them. A small
  /// file can name one long list many times, or give it to many groups.
  func reserve(_ count: Int) -> Bool {
    room -= count
    return room >= 0
  }

  func note(_ severity: ImportNote.Severity, _ text: String) {
    var note = ImportNote(severity: severity, text: text.printable)
    if allNotes.count >= Self.noteLimit, severity != .critical {
      note = ImportNote(
        severity: .omitted, text: "more than these \(Self.noteLimit) notes can name.")
    }
    if seenNotes.insert(note).inserted { allNotes.append(note) }
  }

  func omit(_ subject: String, _ advice: String) { note(.omitted, "\(subject): \(advice)") }

  /// Names a setting if it is in use. Its value is never shown, since it may be a secret.
  func omit(_ value: PeerValue, _ advice: String) {
    if value.isInUse { omit(value.path, advice) }
  }

  /// The meaning of one of a few words, in any case. Any other value becomes a note, even one such as
  /// `off` that would pass for a setting not in use.
  func choice<Value>(_ value: PeerValue, _ meanings: [String: Value]) -> Value? {
    if let meaning = value.choice(meanings) { return meaning }
    value.markRead()
    guard !value.isEmpty else { return nil }
    let words = meanings.keys.sorted().joined(separator: ", ")
    omit(value.path, "pinion has no equivalent for this value. It can import only: \(words).")
    return nil
  }

  /// Names every setting in use that the importer did not read. See `PeerValue.unreadPaths`.
  func omitUnread(in config: PeerValue, quiet: String) {
    for path in config.unreadPaths(quiet: quiet) {
      omit(String(path.prefix(200)), Advice.noEquivalent)
    }
  }

  /// The text of a file that the configuration names, or else a note.
  func text(of path: String, in files: PeerFiles) -> String? {
    guard room >= 0 else { return nil }
    do {
      let text = try files.text(of: path)
      return reserve(text.utf8.count / 256) ? text : nil
    } catch {
      note(
        .omitted, "\(error). Put it beside the configuration, and run \"pinion import\" on that.")
      return nil
    }
  }

  func warnOfDHCP() {
    note(
      .critical,
      "\(peer) is your DHCP server, and pinion has none. Turn on your router's DHCP server before "
        + "you stop \(peer), or devices will lose their addresses.")
  }

  func noteBlockingIsOff() {
    note(.changed, "blocking is switched off in \(peer), and on in pinion. See \"pinion pause\".")
  }

  /// Writes the peer's DoT and DoH listeners as a comment, since the result must stand without files.
  func commentOnListeners(
    name: String?, certificate: String?, key: String?, dot: String?, doh: String?
  ) {
    // Some peers take the PEM text itself in a path's place.
    func path(_ text: String?) -> String {
      text.flatMap { $0.contains("\n") || $0.hasPrefix("-----") ? nil : $0 } ?? "PATH"
    }
    let listeners: JSON = [
      "name": name ?? "NAME", "certificate": path(certificate), "key": path(key), "dot": dot,
      "doh": doh,
    ]
    comments += (["encrypted": listeners] as JSON).yaml.lines
    omit(
      "serving DoT or DoH",
      "let pinion's user read the certificate and its key, and fill in the comment at the end. "
        + "Devices away from home also need \"encrypted.allow_clients\".")
  }

  func comment(_ line: String) { comments.append(line) }

  /// The configuration's text.
  func finish() throws(Failure) -> String {
    finishUpstreams()
    finishRules()
    notePublicListeners()
    guard room >= 0 else { throw .usage("its lists and groups have too many entries together") }
    settings.records = settings.records.withoutRepeats
    let warnings = allNotes.filter { $0.severity == .critical }.map(\.description)
    let parts = [
      Self.commented(["Imported from \(peer)."] + warnings.flatMap(Self.sentences)),
      settings.briefYAML, Self.commented(comments),
    ]
    return parts.filter { !$0.isEmpty }.joined(separator: "\n\n")
  }

  private static func sentences(of text: String) -> [String] {
    var lines = [""]
    for word in text.words {
      lines[lines.count - 1] += word + " "
      if word.hasSuffix(".") { lines.append("") }
    }
    return lines.map(\.trimmed).filter { !$0.isEmpty }
  }

  private static func commented(_ lines: [String]) -> String {
    lines.filter(\.isWritable).map { "# " + $0 }.joined(separator: "\n")
  }
}
