import Configuration
import Lists
import Platform
import Primitives
import Resolution
import Settings
import SharedState

/// Why a change of the edits changed nothing.
package enum EditRefusal: Error {
  case editingIsOff
  case noSuchEntry(String)
  /// Someone else has changed the entry.
  case conflict(Edit.Key)
  /// The settings have changed since an import's preview.
  case outdatedPreview
  case invalid(Failure)
  case notSaved(Failure)
}

// A change of the edits is validated and prepared like a reload, against the last good file. It is then
// saved, and only after that put in force, so what is acknowledged outlasts a crash.
extension Reloader {
  /// Gets the warnings that the change has brought.
  package typealias EditCompletion = (Result<[String], EditRefusal>) -> Void

  /// The revision of an entry that does not exist.
  private static var noRevision: String { "new" }

  /// Gives entries new values, or with nil removes them; a key of `blocking` then goes back to the file.
  /// With a `revision`, each must still have that one.
  package func edit(
    _ values: [(key: Edit.Key, value: JSON?)], revision: String?,
    completion: @escaping EditCompletion
  )
    throws(Failure)
  {
    try replaceEdits(completion: completion) { edited throws(EditRefusal) in
      var next = edited
      for (key, value) in values {
        let entries = edited.settings.entries(of: key.kind)
        let entry = entries.first { $0.key == key }
        if let revision, revision != entry?.revision ?? Self.noRevision { throw .conflict(key) }
        if value == nil, entry == nil {
          throw .noSuchEntry(Self.absence(of: key, among: entries.map(\.key)))
        }
        let edit = edited.unmasking([
          Edit(key, value: value, time: Clock.wall, origin: Environment.hostName)
        ])[0]
        do throws(Failure) {
          let isReset = value == nil && key.kind == .blocking
          next = try next.replacingEdits(
            with: isReset ? next.edits.filter { $0.key != key } : next.edits(with: edit))
        } catch { throw .invalid(error) }
      }
      return next
    }
  }

  /// Takes one entry, or all, back to the file.
  package func resetEdits(_ key: Edit.Key?, completion: @escaping EditCompletion) throws(Failure) {
    try replaceEdits(completion: completion) { edited throws(EditRefusal) in
      if let key, !edited.edits.contains(where: { $0.key == key }) {
        throw .noSuchEntry(
          "there is no edit \(key).\(edited.edits.map(\.key.description).suggestion(for: key.description) ?? "")"
        )
      }
      do throws(Failure) {
        return try edited.replacingEdits(with: edited.edits.filter { key != nil && $0.key != key })
      } catch { throw .invalid(error) }
    }
  }

  /// Replaces the edits and the manual rules, whole or not at all.
  package func restore(_ backup: Backup, completion: @escaping EditCompletion) throws(Failure) {
    try replaceEdits(rules: backup.rules, completion: completion) {
      [controller] edited throws(EditRefusal) in
      if let refusal = controller.ruleStore.refusal() { throw .notSaved(refusal) }
      let (edits, leftOut) = backup.edits(for: edited)
      do throws(Failure) {
        return try edited.restoring(edits, excusing: leftOut)
      } catch {
        throw .invalid(
          error.within("this backup does not fit the configuration, and nothing has changed"))
      }
    }
  }

  /// Makes all of an import's edits, or none.
  package func apply(_ plan: ImportPlan, completion: @escaping EditCompletion) throws(Failure) {
    try replaceEdits(completion: completion) { edited throws(EditRefusal) in
      guard plan.isCurrent(for: edited) else { throw .outdatedPreview }
      let edits = plan.edits(at: Clock.wall, origin: Environment.hostName)
      do throws(Failure) {
        return try edited.replacingEdits(with: edits)
      } catch { throw .invalid(error) }
    }
  }

  private static func absence(of key: Edit.Key, among keys: [Edit.Key]) -> String {
    "\(key.kind.rawValue) has no entry \(key.name.quoted).\(keys.map(\.name).suggestion(for: key.name) ?? "")"
  }

  private func replaceEdits(
    rules: [ManualRule]? = nil, completion: @escaping EditCompletion,
    by change: @escaping (EditedSettings) throws(EditRefusal) -> EditedSettings
  ) throws(Failure) {
    try enqueue { [unowned self] done in
      let finish: EditCompletion = {
        completion($0)
        done()
      }
      do throws(EditRefusal) {
        let state = controller.state
        guard state.settings.admin.allowsEditing else { throw .editingIsOff }
        if let obstacle = controller.editRefusal() {
          throw .notSaved(obstacle)
        }
        let next = try change(state.edited)
        let loaded: LoadedSettings
        do throws(Failure) { loaded = try LoadedSettings(next, after: state.loaded) } catch {
          throw .invalid(error)
        }
        controller.lists.prepare(ListSettings(next.settings)) { [unowned self] in
          switch $0 {
          case .success(let lists): saveAndCommit(loaded, lists, rules: rules, completion: finish)
          case .failure(let failure): finish(.failure(.invalid(failure)))
          }
        }
      } catch { finish(.failure(error)) }
    }
  }

  private func saveAndCommit(
    _ loaded: LoadedSettings, _ lists: ListManager.Prepared, rules: [ManualRule]?,
    completion: @escaping EditCompletion
  ) {
    let edits = loaded.edited.edits
    let known = Set(controller.state.warnings(at: Clock.wall))
    let store = controller.ruleStore
    let restore = rules.map {
      RuleFile.document(of: $0, restoreID: UInt64.random(in: 0 ... .max).padded(to: 16, radix: 16))
    }
    save(EditFile(edits: edits, restoredRules: restore ?? store.unsavedRestore())) {
      [unowned self] failure in
      if let failure { return completion(.failure(.notSaved(failure))) }
      if let restore { store.beginRestore(restore) }
      let shared = controller.replication?.records.changes(
        fromEdits: controller.state.edited.edits, to: edits)
      do throws(Failure) {
        try commit(loaded, controller.state.admin, lists, rules: rules, sharing: shared ?? []) {
          [unowned self] rulesNotSaved in
          // A restore names all that it leaves out, also what was left out before it.
          let old = restore == nil ? known : known.subtracting(loaded.edited.problems)
          let warnings = controller.state.warnings(at: Clock.wall).filter { !old.contains($0) }
          guard restore != nil else { return completion(.success(warnings)) }
          if let rulesNotSaved {
            let warning =
              "the restored rules are kept, but later changes to manual rules are not being saved: \(rulesNotSaved)"
            return completion(.success(warnings + [warning]))
          }
          save(EditFile(edits: edits)) { _ in completion(.success(warnings)) }
        }
      } catch { completion(.failure(.invalid(error))) }
    }
  }

  func save(_ file: EditFile, completion: @escaping (Failure?) -> Void) {
    controller.loop.offload(
      { [folder = controller.stateFolder.path] () -> Failure? in
        do throws(Failure) { try file.write(in: folder) } catch { return error }
        return nil
      },
      completion: { [unowned self] failure in
        if failure == nil { areEditsSaved = true }
        completion(failure)
      })
  }
}
