import DNSWire
import Filtering
import Primitives
import Settings
import Testing

/// A filter made from texts, and short ways to question it.
struct SampleFilter {
  let lists: [CompiledList]
  let filter: Filter

  init(
    _ texts: String..., allowing allowlist: String = "", rules: String = "",
    options: ListSource = ListSource(source: "")
  ) throws {
    var lists = try texts.map { try Self.compile(Array($0.utf8), options) }
    lists.append(try Self.compile(Array(allowlist.utf8)))
    lists.append(try Self.compile(Array(rules.utf8), ListSource(source: "", trusted: true)))
    let selection = ListSelection(
      lists: Array(texts.indices), allowlists: [texts.count], rules: texts.count + 1)
    try self.init(lists, selections: [selection])
  }

  init(_ lists: [CompiledList], selections: [ListSelection]? = nil, budget: Int = 1 << 20) throws {
    self.lists = lists
    filter = try Filter(
      lists: lists.enumerated().map { ("list\($0)", $1) },
      selections: selections ?? [ListSelection(lists: Array(lists.indices))], budget: budget)
  }

  static func compile(_ bytes: [UInt8], _ options: ListSource = ListSource(source: ""))
    throws(Failure) -> CompiledList
  {
    try CompiledList(text: MemoryStore(bytes), options: options)
  }

  func verdict(_ name: String, _ type: RecordType = .a, from client: String = "192.0.2.1") throws
    -> Verdict
  {
    let identity = ClientIdentity(address: try #require(IPAddress(client)))
    return Matcher(filter).verdict(
      for: try #require(Name(name)), type: type, groups: GroupSet(), client: identity)
  }

  func outcome(_ name: String, _ type: RecordType = .a, from client: String = "192.0.2.1") throws
    -> String
  {
    try verdict(name, type, from: client).outcome
  }

  /// Those of the names, which are separated by spaces, that are blocked.
  func blocked(among names: String) throws -> String {
    try names.split(separator: " ").filter { try outcome(String($0)) == "blocked" }
      .joined(separator: " ")
  }
}

extension Verdict {
  /// `unmatched`, `allowed`, `blocked`, or a rewrite's code and sorted records.
  var outcome: String {
    switch self {
    case .unmatched: "unmatched"
    case .allowed: "allowed"
    case .blocked: "blocked"
    case .rewritten(_, let rewrite):
      (["\(rewrite.responseCode)"] + rewrite.records.map { "\($0)" }.sorted()).joined(
        separator: " ")
    }
  }
}
