import DNSWire
import Platform
import Primitives
import Resolution
import Settings
import TextTools

/// `rules.json` in the state folder: the rules made with `allow` and `block`.
package enum RuleFile {
  /// Format 2 added `service`, `group`, `client` and `self_service`. An older pinion would take such a
  /// rule to be for everyone, so it must refuse the file.
  private static let version = 2
  private static let sizeLimit = 16 << 20

  /// The saved rules, of which there are none before the file exists.
  package static func read(stateFolder: String) throws(Failure) -> [ManualRule] {
    try readWithRestoreID(stateFolder: stateFolder).rules
  }

  /// The saved rules, and the last restore that they come after.
  static func readWithRestoreID(stateFolder: String) throws(Failure) -> (
    rules: [ManualRule], restoreID: String?
  ) {
    let path = path(in: stateFolder)
    guard StateFolder.mayHold(path, in: stateFolder) else { return ([], nil) }
    let content = try Files.read(path, limit: sizeLimit)
    do throws(Failure) {
      let document = try JSON(parsing: content)
      return (try rules(in: document), restoreID(in: document))
    } catch { throw error.within(path.printable) }
  }

  /// Saves the rules, which are on disk when this returns.
  static func write(_ rules: [ManualRule], restoreID: String?, stateFolder: String) throws(Failure)
  {
    let text = document(of: rules, restoreID: restoreID).prettyText + "\n"
    try Files.write(Array(text.utf8), to: path(in: stateFolder))
  }

  /// The file's content, which a backup holds too.
  static func document(of rules: [ManualRule], restoreID: String? = nil) -> JSON {
    ["version": version, "saved": Clock.wall, "restore": restoreID, "rules": rules.map(entry)]
  }

  static func entry(of rule: ManualRule) -> JSON {
    let fields: JSON = [
      "name": rule.name?.description, "service": rule.service, "action": rule.action.rawValue,
      "group": rule.group, "client": rule.device?.idText,
      "expires": rule.expires.map(Clock.wall(at:)),
      "self_service": rule.isSelfService ? JSON.boolean(true) : .null,
    ]
    return fields.withoutNulls
  }

  static func restoreID(in document: JSON) -> String? { document["restore"].string }

  static func path(in folder: String) -> String { Files.join(folder, "rules.json") }

  static func rules(in document: JSON) throws(Failure) -> [ManualRule] {
    guard (1...version).contains(document["version"].integer ?? 0),
      let entries = document["rules"].array
    else {
      throw Failure("this is not a file of rules in format 1 to \(version)")
    }
    // A host without a clock of its own starts in the past, which must not lengthen a rule.
    let lag = max(
      (document["saved"].string.flatMap { Timestamp($0) } ?? Clock.wall) - Clock.wall, .zero)
    return try entries.enumerated().map { index, entry throws(Failure) in
      guard let rule = rule(in: entry, lag: lag) else {
        throw Failure("rule \(index + 1) is not valid")
      }
      return rule
    }
  }

  /// `lag` is how far this host's clock is known to be behind.
  static func rule(in entry: JSON, lag: Interval) -> ManualRule? {
    let expires = entry["expires"].string.flatMap { Timestamp($0) }
    let domain = entry["name"].string.flatMap { Name($0) }.map {
      ManualRule.Target.domain(CompactName($0))
    }
    guard let target = domain ?? entry["service"].string.map(ManualRule.Target.service),
      let scope = scope(of: entry),
      let action = entry["action"].string.flatMap(ManualRule.Action.init),
      expires != nil || entry["expires"] == .null
    else { return nil }
    let rule = ManualRule(
      action, target, for: scope, expires: expires.map { Clock.instant(at: $0 - lag) })
    let isOrdinary = entry["self_service"] == .null || entry["self_service"] == .boolean(false)
    return isOrdinary ? rule : rule.asSelfService
  }

  private static func scope(of entry: JSON) -> ManualRule.Scope? {
    switch (entry["group"], entry["client"]) {
    case (.null, .null): .everyone
    case (.string(let name), .null): .group(name)
    case (.null, .string(let text)):
      (try? ClientMatcher(parsing: text)).map(ManualRule.Scope.device)
    default: nil
    }
  }
}
