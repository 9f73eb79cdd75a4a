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
  package var damage: Failure?

  /// Leaves out the edits that no longer fit. If the file is not valid with any choice of them,
  /// `settings` is the file's, for its own check to refuse.
  package init(file: Settings, edits: [Edit] = []) {
    self.file = file
    self.edits = edits
    settings = file
    guard file.admin.allowsEditing, !edits.isEmpty else { return }
    var changes: [(key: Edit.Key, change: Overlay.Change)] = []
    let overlay = Overlay(on: file)
    for edit in edits {
      do { changes.append((edit.key, try overlay.change(for: edit))) } catch {
        misfits[edit.key] = error.message
      }
    }
    if let whole = try? overlay.applying(changes.map(\.change)) {
      settings = whole
    } else {
      fit(changes, onto: overlay)
    }
  }

  /// The settings with these edits in place of the present ones. Unlike at a start, an edit that does
  /// not fit is an error, unless it is one that did not fit before.
  package func replacingEdits(with next: [Edit]) throws(Failure) -> EditedSettings {
    try Edit.checkLimits(of: next)
    let overlay = Overlay(on: file)
    let resting = edits.filter { misfits[$0.key] != nil }
    _ = try overlay.applying(next.filter { !resting.contains($0) }.map(overlay.change))
    return EditedSettings(file: file, edits: next)
  }

  /// The edits once an entry has this value, or none. An edit that would repeat the file is dropped,
  /// so that the entry follows the file again.
  package func edits(with edit: Edit) throws(Failure) -> [Edit] {
    let overlay = Overlay(on: file)
    let change = try overlay.change(for: edit)
    var result = overlay.base
    change(&result)
    guard result != overlay.base else { return edits.filter { $0.key != edit.key } }
    return edits.contains { $0.key == edit.key }
      ? edits.map { $0.key == edit.key ? edit : $0 } : edits + [edit]
  }

  /// Undoes the changes that need a restart, and names their keys.
  package mutating func keepFixedSettings(of old: Settings) -> [String] {
    _ = file.keepFixedSettings(of: old)
    return settings.keepFixedSettings(of: old)
  }

  package func isInForce(_ key: Edit.Key) -> Bool {
    file.admin.allowsEditing && misfits[key] == nil && edits.contains { $0.key == key }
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
      return edit.json.adding(["hides_file": hiding.contains(edit.key), "problem": problem])
    }
  }

  /// What is stored and not in force, and why.
  package var problems: [String] {
    let unread = damage.map {
      [
        "no edit is in force, and none can be made: \($0). Mend or remove that file, and restart pinion."
      ]
    }
    return (unread ?? [])
      + edits.compactMap { edit in
        misfits[edit.key].map {
          "the edit \(edit.key) no longer fits the configuration, and is left out: \($0)"
        }
      }
  }

  /// Takes each change that leaves the settings valid. The second round is for those that needed a
  /// later one. Where the file needs devices from edits, those come first, all together.
  private mutating func fit(_ all: [(key: Edit.Key, change: Overlay.Change)], onto overlay: Overlay)
  {
    let additions = Set(edits.filter { $0.key.kind == .devices && $0.value != nil }.map(\.key))
    var taken: Set<Edit.Key> = (try? overlay.applying([])) == nil ? additions : []
    for _ in 0..<2 {
      for (key, _) in Edit.Kind.allCases.flatMap({ kind in all.filter { $0.key.kind == kind } }) {
        do {
          settings = try overlay.applying(
            all.filter { $0.key == key || taken.contains($0.key) }.map(\.change))
          taken.insert(key)
          misfits[key] = nil
        } catch { misfits[key] = error.message }
      }
    }
  }
}
