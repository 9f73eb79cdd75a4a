import Primitives
import Settings

/// The settings of the file, the variables and the flags, with the edits laid over them.
package struct EditedSettings: Sendable {
  /// What is in force.
  package private(set) var settings: Settings
  /// Without any edit. It may not be valid by itself.
  package private(set) var file: Settings
  /// Every stored edit, in the order in which each was first made.
  package private(set) var edits: [Edit]
  /// Why some of them are not in force.
  package private(set) var misfits: [Edit.Key: String] = [:]
  /// Why the stored edits could not be read.
  package let damage: Failure?
  /// The devices that the file's groups name, and that only edits which are not in force would give.
  private var absentDevices: [DeviceLabel] = []
  private var keys: Set<Edit.Key>

  private typealias KeyedChange = (key: Edit.Key, change: Overlay.Change)

  /// Leaves out the edits that no longer fit. If the file is not valid with any choice of them,
  /// `settings` is the file's, for its own check to refuse.
  package init(file: Settings, edits: [Edit] = [], damage: Failure? = nil) {
    self.init(unapplied: edits, on: file, damage: damage)
    if file.admin.allowsEditing, !edits.isEmpty { applyEdits() }
    // DNS must not stop because the file relies on edits that are out of reach.
    let made = edits.addedDevices
    absentDevices = settings.dropUnknownClients { damage != nil || made.contains($0) }
  }

  private init(unapplied edits: [Edit], on file: Settings, damage: Failure?) {
    self.file = file
    self.edits = edits
    self.damage = damage
    settings = file
    keys = Set(edits.map(\.key))
  }

  /// The settings with these edits in place of the present ones. Unlike at a start, an edit that does
  /// not fit is an error, unless it is one that did not fit before.
  package func replacingEdits(with next: [Edit]) throws(Failure) -> EditedSettings {
    let resting = Dictionary(edits.filter { misfits[$0.key] != nil }.map { ($0.key, $0) }) { $1 }
    let excused = Set(next.filter { resting[$0.key] == $0 }.map(\.key))
    return try replacingEdits(with: next, excusing: excused) { _, failure in failure }
  }

  /// The same for a backup's edits, of which all must fit but the `excused`.
  package func restoring(_ next: [Edit], excusing excused: Set<Edit.Key>) throws(Failure)
    -> EditedSettings
  {
    try replacingEdits(with: next, excusing: excused) { $1.within($0.description) }
  }

  private func replacingEdits(
    with next: [Edit], excusing excused: Set<Edit.Key>,
    blaming blame: (Edit.Key, Failure) -> Failure
  ) throws(Failure) -> EditedSettings {
    try Edit.checkLimits(of: next)
    let overlay = Overlay(on: file)
    var changes: [Overlay.Change] = []
    for edit in next where !excused.contains(edit.key) {
      do { changes.append(try overlay.change(for: edit)) } catch { throw blame(edit.key, error) }
    }
    var result = EditedSettings(unapplied: next, on: file, damage: nil)
    result.settings = overlay.base.applying(changes)
    let restingDevices = next.filter { excused.contains($0.key) }.addedDevices
    _ = result.settings.dropUnknownClients(where: restingDevices.contains)
    try result.settings.validateEdited()
    return excused.isEmpty && !next.isEmpty ? result : EditedSettings(file: file, edits: next)
  }

  /// The edits once an entry has this value, or none. An edit that would repeat the file is dropped,
  /// so that the entry follows the file again.
  package func edits(with edit: Edit) throws(Failure) -> [Edit] {
    let overlay = Overlay(on: file)
    let change = try overlay.change(for: edit)
    guard overlay.base.applying([change]) != overlay.base else {
      return edits.filter { $0.key != edit.key }
    }
    return edits.contains { $0.key == edit.key }
      ? edits.map { $0.key == edit.key ? edit : $0 } : edits + [edit]
  }

  /// Undoes the changes that need a restart, and names their keys.
  package mutating func keepFixedSettings(of old: Settings) -> [String] {
    _ = file.keepFixedSettings(of: old)
    return settings.keepFixedSettings(of: old)
  }

  package func isInForce(_ key: Edit.Key) -> Bool {
    file.admin.allowsEditing && misfits[key] == nil && keys.contains(key)
  }

  /// The edits that do not fit, or would not if `admin.editing` were on.
  package var misfitsWhileEditing: [Edit.Key: String] {
    guard !file.admin.allowsEditing else { return misfits }
    var trial = self
    trial.applyEdits()
    return trial.misfits
  }

  /// The keys of the edits that replace or remove something that the file says.
  package var hidingKeys: Set<Edit.Key> {
    let kinds = Set(edits.map(\.key.kind))
    let defaults = Settings().entries(of: .blocking)
    let written = kinds.flatMap(file.entries).filter { !defaults.contains($0) }
    return Set(written.map(\.key)).intersection(edits.map(\.key))
  }

  /// Each edit with its effect, for `pinion edits` and the API.
  package var report: [JSON] {
    let hiding = hidingKeys
    return edits.map { edit in
      let problem = file.admin.allowsEditing ? misfits[edit.key] : "admin.editing is false."
      return edit.withoutSecrets.json.adding([
        "hides_file": hiding.contains(edit.key), "problem": problem,
      ])
    }
  }

  /// What is stored and not in force, and why.
  package var problems: [String] {
    let unread = damage.map { ["no edit is in force, and none can be made: \($0)."] }
    let cause =
      damage != nil
      ? "it is not in the file, and the edits cannot be read"
      : file.admin.allowsEditing
        ? "the edit that makes it is left out" : "an edit makes it, and admin.editing is false"
    let absent = absentDevices.prefix(10).map {
      "the device \($0.description.quoted) is in none of its groups: \(cause). Add it to \"devices\" in the file."
    }
    return (unread ?? []) + absent
      + edits.compactMap { edit in
        misfits[edit.key].map {
          "the edit \(edit.key) no longer fits the configuration, and is left out: \($0)"
        }
      }
  }

  private mutating func applyEdits() {
    let overlay = Overlay(on: file)
    var changes: [KeyedChange] = []
    for edit in edits {
      do { changes.append((edit.key, try overlay.change(for: edit))) } catch {
        misfits[edit.key] = error.message
      }
    }
    settings = overlay.base.applying(changes.map(\.change))
    guard (try? settings.validateEdited()) == nil else { return }
    fit(changes, onto: overlay.base)
    // Once more in the edits' own order, since that of groups matters.
    settings = overlay.base.applying(changes.filter { misfits[$0.key] == nil }.map(\.change))
  }

  /// Finds the changes that would leave the settings invalid. The second round is for those that
  /// needed a later one.
  private mutating func fit(_ all: [KeyedChange], onto base: Settings) {
    var running = base
    _ = running.dropUnknownClients(where: edits.addedDevices.contains)
    var waiting = all
    for _ in 0..<2 {
      for kind in Edit.Kind.allCases {
        take(waiting.filter { $0.key.kind == kind }[...], into: &running)
      }
      let left = waiting.filter { misfits[$0.key] != nil }
      if left.count == waiting.count { break }
      waiting = left
    }
  }

  /// Takes the changes together if they fit, or else each half, so that a misfit costs few checks.
  private mutating func take(_ changes: ArraySlice<KeyedChange>, into running: inout Settings) {
    guard let first = changes.first else { return }
    let trial = running.applying(changes.map(\.change))
    do {
      try trial.validateEdited()
      running = trial
      for change in changes { misfits[change.key] = nil }
    } catch {
      guard changes.count > 1 else {
        misfits[first.key] = error.message
        return
      }
      take(changes.prefix(changes.count / 2), into: &running)
      take(changes.dropFirst(changes.count / 2), into: &running)
    }
  }
}

extension [Edit] {
  fileprivate var addedDevices: Set<DeviceLabel> {
    Set(filter { $0.key.kind == .devices && $0.value != nil }.map { DeviceLabel($0.key.name) })
  }
}

extension Settings {
  /// Takes names that no device has out of the groups, and returns them. A group that is left without
  /// clients goes too.
  fileprivate mutating func dropUnknownClients(where isExcused: (DeviceLabel) -> Bool)
    -> [DeviceLabel]
  {
    let known = Set(devices.map(\.name))
    var dropped: Set<DeviceLabel> = []
    for index in groups.indices {
      groups[index].clients.removeAll { client in
        guard case .named(let name) = client, !known.contains(name), isExcused(name) else {
          return false
        }
        dropped.insert(name)
        return true
      }
    }
    if !dropped.isEmpty { groups.removeAll(where: \.clients.isEmpty) }
    return dropped.sorted { $0.description < $1.description }
  }
}
