import Configuration
import DNSWire
import Filtering
import Platform
import Primitives
import SQLite
import Settings
import TextTools

/// Pi-hole's lists, domains, clients and groups. The names that it compiled from lists are not read.
struct Gravity {
  private typealias Row = [String: String]

  private static let tableNames = [
    "group", "adlist", "domainlist", "client", "adlist_by_group", "domainlist_by_group",
    "client_by_group",
  ]
  /// Version 5 exports `domainlist` as a file for each type.
  private static let domainFiles = [
    "whitelist.exact", "blacklist.exact", "whitelist.regex", "blacklist.regex",
  ]
  private static let columns: Set = [
    "id", "enabled", "name", "address", "type", "domain", "ip", "comment", "group_id", "adlist_id",
    "domainlist_id", "client_id",
  ]

  private var tables: [String: [Row]] = [:]

  init?(among files: PeerFiles, databasePath: String?) throws(Failure) {
    let names = [databasePath.map(Files.name), "gravity.db"].compactMap(\.self)
    if let name = names.first(where: files.has) {
      tables = try Gravity { () throws(SQLite.Error) in try files.database(name) }.tables
      return
    }
    for name in Self.tableNames { tables[name] = try Self.rows(exportedAs: name, in: files) }
    for (type, name) in Self.domainFiles.enumerated() {
      for var row in try Self.rows(exportedAs: name, in: files) ?? [] {
        row["type"] = String(type)
        tables["domainlist", default: []].append(row)
      }
    }
    if tables["adlist"] == nil, files.has("adlists.list") {
      tables["adlist"] = try files.text(of: "adlists.list").entries.map { ["address": $0] }
    }
    if tables.isEmpty { return nil }
  }

  init(opening open: () throws(SQLite.Error) -> SQLite) throws(Failure) {
    do throws(SQLite.Error) {
      let database = try open()
      var room = PeerImport.sizeLimit
      for name in Self.tableNames {
        var rows: [Row] = []
        let wanted = try Self.storedColumns(of: name, in: database)
        let list = (wanted + ["NULL"]).joined(separator: ", ")
        try database.run("SELECT \(list) FROM \"\(name)\"") { found in
          var row = Row()
          for (index, column) in zip(Int32(0)..., wanted) { row[column] = found.text(index) }
          rows.append(row)
          room -= row.values.reduce(128) { $0 + $1.utf8.count }
          if room < 0 { database.interrupt() }
        }
        guard room >= 0 else { throw SQLite.Error(message: "it has too many entries") }
        tables[name] = rows
      }
    } catch {
      throw .usage("cannot read it as Pi-hole's gravity.db: \(error.message.printable)")
    }
  }

  /// Leaves out generated columns, since reading one runs whatever the file's author wrote.
  private static func storedColumns(of table: String, in database: SQLite) throws(SQLite.Error)
    -> [String]
  {
    var names: [String] = []
    try database.run("PRAGMA table_xinfo(\"\(table)\")") { column in
      let isStored = column.integer(6) == 0
      if isStored, let name = column.text(1), columns.contains(name) { names.append(name) }
    }
    return names
  }

  private static func rows(exportedAs name: String, in files: PeerFiles) throws(Failure) -> [Row]? {
    let file = name + ".json"
    guard files.has(file) else { return nil }
    let json: JSON
    do { json = try JSON(parsing: files.bytes(of: file)) } catch {
      throw .usage("\(file): \(error)")
    }
    return (json.array ?? []).map { entry in
      let members = entry.withoutNulls.members ?? []
      return Row(members.map { ($0.key, $0.value.string ?? $0.value.text) }) { first, _ in first }
    }
  }

  func add(to builder: SettingsBuilder, files: PeerFiles) {
    var groups: [SummedGroup] = []
    var indices: [String: Int] = [:]
    for row in tables["group"] ?? [["id": "0", "name": "Default"]] {
      let name = row["name"] ?? ""
      guard Self.isEnabled(row) else {
        builder.omit("the group \(name.quoted)", "it is disabled, so its entries did nothing.")
        continue
      }
      indices[row["id"] ?? ""] = groups.count
      groups.append(SummedGroup(name: name))
    }
    // A list in no enabled group did nothing, and is kept as a disabled one.
    var unused = RuleSet()
    for (row, owners) in rows(of: "adlist", groups: indices) {
      var set = RuleSet()
      builder.addList(
        row["address"] ?? "", row["type"] == "1" ? .allow : .block,
        isEnabled: Self.isEnabled(row) && !owners.isEmpty, to: &set, files: files)
      if owners.isEmpty { unused.add(set) }
      for index in owners where builder.reserve(set.count) { groups[index].set.add(set) }
    }
    for (row, owners) in rows(of: "domainlist", groups: indices) where Self.isEnabled(row) {
      let rules = Self.rules(for: row, builder)
      for index in owners { groups[index].set.rules += rules }
    }
    let clients = rows(of: "client", groups: indices).compactMap { row, owners in
      builder.client(row["ip"] ?? "").map {
        SummedClient(
          matcher: $0, groups: owners, name: row["comment"].flatMap(SettingsBuilder.label))
      }
    }
    builder.addSummed(groups, defaults: Set([indices["0"]].compactMap(\.self)), clients: clients)
    builder.general.add(unused)
    builder.noteAllowlistOrder(in: .sum(groups.map(\.set)), over: "a denied expression") {
      !$0.hasPrefix("=")
    }
  }

  /// A table's rows, each with its enabled groups. Without a table of those, all are in group 0.
  private func rows(of table: String, groups: [String: Int]) -> [(row: Row, groups: Set<Int>)] {
    let links = tables[table + "_by_group"].map { Dictionary(grouping: $0) { $0[table + "_id"] } }
    return (tables[table] ?? []).map { row in
      let ids = links.map { ($0[row["id"]] ?? []).compactMap { $0["group_id"] } } ?? ["0"]
      return (row, Set(ids.compactMap { groups[$0] }))
    }
  }

  private static func isEnabled(_ row: Row) -> Bool { !["0", "false"].contains(row["enabled"]) }

  private static func rules(for row: Row, _ builder: SettingsBuilder) -> [String] {
    let text = row["domain"] ?? ""
    let action: Action = ["0", "2"].contains(row["type"]) ? .allow : .block
    guard ["2", "3"].contains(row["type"]) else {
      return builder.domain(text).map { [action.exactly($0.name)] } ?? []
    }
    guard let rule = rule(forExpression: text, action) else {
      builder.omit("the expression \(text.quoted)", "pinion has no equivalent for its options.")
      return []
    }
    return builder.usable([rule])
  }

  /// Spells `EXPRESSION[;querytype=…][;invert][;reply=…]` as an adblock rule, which can also allow.
  private static func rule(forExpression text: String, _ action: Action) -> String? {
    let parts = text.fields(";")
    var expression = String(parts[0])
    var modifiers: [String] = []
    for (key, value) in parts.dropFirst().map({ $0.uppercased().keyAndValue }) {
      switch key {
      case "INVERT": expression = "^(?!.*(?:\(expression)))"
      case "QUERYTYPE" where value.hasPrefix("!"):
        // Without this, the rule would block the target of a CNAME whatever was asked for.
        let types = value.dropFirst().commaFields + ["CNAME"]
        modifiers.append("dnstype=" + types.map { "~" + $0 }.joined(separator: "|"))
      case "QUERYTYPE": modifiers.append("dnstype=" + value.commaFields.joined(separator: "|"))
      case "REPLY" where action == .allow: break
      case "REPLY" where ["IP", "NONE"].contains(value): return nil
      case "REPLY": modifiers.append("dnsrewrite=" + (value == "NODATA" ? "NOERROR" : value))
      default: return nil
      }
    }
    let pattern = wildcardDomain(in: expression).map { "||\($0)^" } ?? "/\(expression)/"
    return action.prefix + pattern.adding(modifiers: modifiers)
  }

  /// Pi-hole writes `(\.|^)a\.example$` for a domain that was added "as a wildcard".
  private static func wildcardDomain(in expression: String) -> Name? {
    guard let start = [#"(\.|^)"#, #"(^|\.)"#].first(where: expression.hasPrefix),
      expression.hasSuffix("$")
    else { return nil }
    let escaped = expression.dropFirst(start.count).dropLast()
    let plain = escaped.filter { $0 != "\\" }
    return plain.fields(".").joined(separator: #"\."#) == escaped ? Name(listed: plain) : nil
  }
}
