import DNSWire
import Primitives

/// A change to the configuration that was made through the API. It adds, replaces or removes one entry,
/// and beats the file until it is reset.
package struct Edit: Equatable, Sendable {
  /// In the order in which edits are tried, since a group may name a device.
  package enum Kind: String, CaseIterable, Sendable {
    case devices, upstreams, lists, allowlists, groups, records
    /// One key of `blocking`.
    case blocking
  }

  /// What an edit is about. There is at most one edit for each.
  package struct Key: Hashable, CustomStringConvertible, Sendable {
    package let kind: Kind
    package let name: String
    /// The name as it is compared.
    package let folded: String

    package init(_ kind: Kind, _ name: String) {
      let name = name.trimmed
      self.kind = kind
      self.name = kind == .records ? Name(name)?.description ?? name : name
      folded = kind == .devices ? NameDigest.folded(name) : self.name
    }

    package var description: String { "\(kind.rawValue)/\(name.printable)" }

    package static func == (left: Key, right: Key) -> Bool {
      left.kind == right.kind && left.folded == right.folded
    }
    package func hash(into hasher: inout Hasher) { hasher.combine(folded) }
  }

  /// Far above what anyone taps in. They all stay in memory, so their text has a limit too.
  package static var countLimit: Int { 2000 }
  package static var sizeLimit: Int { 512 << 10 }

  package let key: Key
  /// The entry as in the YAML, without its name. A removal has none.
  package var value: JSON?
  package var time: Timestamp
  /// The host name of the pinion on which it was made.
  package var origin: String

  package init(_ key: Key, value: JSON?, time: Timestamp, origin: String) {
    self.key = key
    self.value = value
    self.time = time
    self.origin = origin
  }
}

extension Edit: JSONConvertible {
  package var json: JSON {
    [
      "kind": key.kind.rawValue, "name": key.name, "value": value, "removed": value == nil,
      "time": time, "origin": origin,
    ]
  }

  /// Reads what `json` gives, for each edit.
  package static func all(in json: JSON) throws(Failure) -> [Edit] {
    guard let entries = json.array else { throw .usage("the edits are missing") }
    var keys: Set<Key> = []
    let edits = try entries.enumerated().map { index, entry throws(Failure) in
      func invalid(_ problem: String) -> Failure {
        .usage("edit \(index + 1) is not valid: \(problem)")
      }
      guard let kind = entry["kind"].string.flatMap(Kind.init) else {
        throw invalid("\"kind\" must be \(Kind.allCases.map(\.rawValue).alternatives)")
      }
      guard let name = entry["name"].string else { throw invalid("\"name\" must be text") }
      guard let time = entry["time"].string.flatMap({ Timestamp($0) }) else {
        throw invalid("\"time\" must be a date and a time")
      }
      guard entry["removed"] == .boolean(entry["value"] == .null) else {
        throw invalid("\"removed\" must be false if there is a \"value\", and otherwise true")
      }
      guard keys.insert(Key(kind, name)).inserted else {
        throw invalid("\"name\" repeats \(Key(kind, name))")
      }
      return Edit(
        Key(kind, name), value: entry["value"] == .null ? nil : entry["value"], time: time,
        origin: entry["origin"].string ?? "")
    }
    try checkLimits(of: edits)
    return edits
  }

  package static func checkLimits(of edits: [Edit]) throws(Failure) {
    guard edits.count <= countLimit, edits.json.text.utf8.count <= sizeLimit else {
      throw .usage(
        "edits are limited to \(countLimit), and to \(sizeLimit >> 10) KiB. Move some into the configuration file, and reset them"
      )
    }
  }
}
