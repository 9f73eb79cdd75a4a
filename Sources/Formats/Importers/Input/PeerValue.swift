import Primitives

/// A value in a peer's configuration. The document remembers which values were read, so that
/// whatever no importer knows about can be named.
struct PeerValue {
  private final class Reads {
    var paths: Set<String> = []
  }

  /// The keys that lead here, as in `dns.cache_size`.
  let path: String
  private let json: JSON
  private let reads: Reads

  init(_ document: JSON) { self.init(document, path: "", reads: Reads()) }

  private init(_ json: JSON, path: String, reads: Reads) {
    self.json = json
    self.path = path
    self.reads = reads
  }

  /// The first of these dotted paths that has a value. Versions of a peer move their keys about.
  subscript(paths: String...) -> PeerValue {
    let found = paths.map { path in
      path.fields(".").reduce(self) { $0.child(String($1), $0.json[String($1)]) }
    }
    return found.first(where: \.exists) ?? found[0]
  }

  var exists: Bool { json != .null }
  var isEmpty: Bool { !exists || json.scalar == "" }
  var isMapping: Bool { json.members != nil }

  /// A mapping's entries, which count as read only when their values are.
  var members: [(key: String, value: PeerValue)] {
    (json.members ?? []).map { ($0.key, child($0.key, $0.value)) }
  }

  /// A list's items. A single value is a list of one.
  var items: [PeerValue] {
    markRead()
    return (json.array ?? (exists ? [json] : [])).map { PeerValue($0, path: path, reads: reads) }
  }

  var texts: [String] { items.compactMap(\.text) }

  // A value that is not of the type asked for stays unread, and so is named in the end.

  var text: String? { read(json.scalar.flatMap { $0.isEmpty ? nil : $0 }) }
  var flag: Bool? { read(json.flag) }
  var isOn: Bool { flag == true }

  /// Within 32 bits, so that arithmetic on it cannot overflow.
  var integer: Int? { read(json.scalar.flatMap { Int32($0) }.map { Int($0) }) }

  /// A bare number counts in `unit`. What is negative or over ten years is not a duration.
  func duration(unit: String = "s") -> Interval? {
    guard let text = json.scalar, !text.isEmpty else { return nil }
    return read(Interval(Int(text) == nil ? text : text + unit))
  }

  /// The meaning of one of a few words, in any case.
  func choice<Value>(_ meanings: [String: Value]) -> Value? {
    read(json.scalar.flatMap { meanings[$0.lowercased()] })
  }

  /// Whether it holds anything but false, zero and empty values. Counts as reading all of it.
  var isInUse: Bool {
    markRead()
    return !json.isBlank
  }

  func markRead() { reads.paths.insert(path) }

  /// The paths of the values that are in use and were not read. `quiet` has words of two forms:
  /// `path=default` for a value that is not in use at that default, and `path` for whatever
  /// concerns only the peer's own workings.
  func unreadPaths(quiet: String) -> [String] {
    let entries = quiet.words.map(\.keyAndValue)
    return unreadPaths(
      quiet: Dictionary(grouping: entries, by: \.key).mapValues { $0.map(\.value) })
  }

  private func unreadPaths(quiet: [String: [String]]) -> [String] {
    guard exists, !reads.paths.contains(path), quiet[path] != [""] else { return [] }
    if isMapping { return members.flatMap { $0.value.unreadPaths(quiet: quiet) } }
    guard let defaults = quiet[path] else { return json.isBlank ? [] : [path] }
    let written = (json.array ?? [json]).map { $0.scalar ?? "" }.joined(separator: ",")
    let isDefault = defaults.contains { $0.lowercased() == written.lowercased() }
    return isDefault || written.isEmpty ? [] : [path]
  }

  private func child(_ key: String, _ json: JSON) -> PeerValue {
    PeerValue(json, path: path.isEmpty ? key : "\(path).\(key)", reads: reads)
  }

  private func read<Value>(_ value: Value?) -> Value? {
    if value != nil { markRead() }
    return value
  }
}

extension JSON {
  fileprivate var scalar: String? {
    switch self {
    case .string(let string): string
    case .boolean, .integer, .number: text
    case .null, .array, .object: nil
    }
  }

  fileprivate var flag: Bool? {
    switch scalar?.lowercased() {
    case "true", "yes", "on", "1": true
    case "false", "no", "off", "0": false
    default: nil
    }
  }

  fileprivate var isBlank: Bool {
    if let scalar { return flag == false || ["", "0s", "0m", "0.0"].contains(scalar) }
    return (array ?? members?.map(\.value) ?? []).allSatisfy(\.isBlank)
  }
}
