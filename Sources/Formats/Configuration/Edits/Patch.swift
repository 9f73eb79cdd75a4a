import DNSWire
import Primitives
import Settings

/// What a number of edits do, gathered so that each list of the settings is rewritten only once.
struct Patch {
  var lists = Replacements<String?, ListSource>()
  var allowlists = Replacements<String?, ListSource>()
  var devices = Replacements<DeviceLabel, DeviceSettings>()
  var groups = Replacements<String, GroupSettings>()
  var upstreams = Replacements<String, UpstreamSettings>()
  var records = Replacements<RecordOwner, LocalRecord>()
  var blocking: [(inout BlockingSettings) -> Void] = []
}

/// The name of a local record, which is cheaper to compare than its text.
struct RecordOwner: Hashable {
  let name: CompactName
  let isWildcard: Bool
}

/// New elements for some keys of an array.
struct Replacements<Key: Hashable, Element> {
  private var keys: [Key] = []
  private var elements: [Key: [Element]] = [:]

  mutating func set(_ key: Key, to new: [Element]) {
    if elements.updateValue(new, forKey: key) == nil { keys.append(key) }
  }

  mutating func set(_ key: Key, to new: Element?) { set(key, to: new.map { [$0] } ?? []) }

  /// Puts each key's elements in the place of the first with that key, or else at the end.
  fileprivate func apply(to array: inout [Element], by key: (Element) -> Key) {
    guard !keys.isEmpty else { return }
    var unplaced = elements
    var result: [Element] = []
    for element in array {
      let key = key(element)
      if elements[key] == nil {
        result.append(element)
      } else {
        result += unplaced.removeValue(forKey: key) ?? []
      }
    }
    array = result + keys.flatMap { unplaced[$0] ?? [] }
  }
}

extension Settings {
  /// The result may not be valid.
  func applying(_ changes: [Overlay.Change]) -> Settings {
    var patch = Patch()
    for change in changes { change(&patch) }
    var next = self
    patch.lists.apply(to: &next.blocking.sources.lists, by: \.name)
    patch.allowlists.apply(to: &next.blocking.sources.allowlists, by: \.name)
    patch.devices.apply(to: &next.devices, by: \.name)
    patch.groups.apply(to: &next.groups, by: \.name)
    patch.upstreams.apply(to: &next.upstreams, by: \.name)
    patch.records.apply(to: &next.records) {
      RecordOwner(name: $0.owner, isWildcard: $0.isWildcard)
    }
    for change in patch.blocking { change(&next.blocking) }
    return next
  }

  /// The settings' own check and that of what only edits can bring about, with the field to blame.
  func validateEdited() throws(Failure) {
    do { try validate() } catch {
      let field = error.keys.first?.last.flatMap { Int($0) == nil ? $0 : nil }
      throw .usage(field.map { "\($0): \(error.message)" } ?? error.message)
    }
    let names = Set(blocking.sources.lists.map(\.name))
    if let name = blocking.sources.allowlists.compactMap(\.name).first(where: names.contains) {
      throw .usage(
        "name: a list and an allowlist cannot both be called \(name.quoted). Choose another name.")
    }
  }
}
