import DNSWire
import Platform
import Primitives
import Settings
import TextTools

/// Every domain that a VPN has taught. Without this, its names would go to the public upstreams
/// whenever it is down, since its domains vanish with its interface.
package struct LearnedDomains: Equatable, Sendable {
  /// For each pattern: four interfaces' worth. Beyond it, those learned first are forgotten.
  static let limit = 4 * InterfaceRecord.domainLimit

  /// By the pattern in `when.interface`, which outlasts a renaming of the upstream.
  fileprivate var domains: [String: [CompactName]] = [:]

  subscript(pattern: String) -> [CompactName] { domains[pattern] ?? [] }

  /// No edit of the configuration makes it forget, since the next query would then leave: a pattern
  /// that has learned nothing yet takes over from those that are gone.
  mutating func update(with upstreams: [UpstreamSettings]) {
    let learners = upstreams.filter(\.learnsDomains)
    let patterns = learners.compactMap(\.when?.interface)
    let unused = domains.keys.filter { !patterns.contains($0) }.sorted()
    let successors = patterns.filter { domains[$0] == nil }
    if !successors.isEmpty {
      let inherited = unused.flatMap { domains.removeValue(forKey: $0) ?? [] }
      for pattern in successors { add(inherited, for: pattern) }
    }
    for (pattern, upstream) in zip(patterns, learners) {
      add(upstream.networkMatch?.learned ?? [], for: pattern)
    }
  }

  fileprivate mutating func add(_ new: [CompactName], for pattern: String) {
    guard !new.isEmpty else { return }
    var seen: Set<CompactName> = []
    let all = (self[pattern] + new).filter { seen.insert($0).inserted }
    domains[pattern] = all.suffix(Self.limit)
  }
}

/// `learned-domains.json` in the state folder.
enum LearnedDomainsFile {
  private static let version = 1
  private static let sizeLimit = 4 << 20

  static func path(in stateFolder: String) -> String {
    Files.join(stateFolder, "learned-domains.json")
  }

  static func read(stateFolder: String) throws(Failure) -> LearnedDomains {
    let file = path(in: stateFolder)
    var history = LearnedDomains()
    guard Files.status(of: file) != nil else { return history }
    let bytes = try Files.read(file, limit: sizeLimit)
    let document = (try? JSON(parsing: bytes)) ?? .null
    guard document["version"].integer == version, let entries = document["interfaces"].members
    else { throw Failure("\(file.printable) cannot be read as domains in format \(version)") }
    for entry in entries {
      let names = (entry.value.array ?? []).compactMap { $0.string.flatMap { Name($0) } }
      history.add(names.filter { !$0.isRoot }.map(CompactName.init), for: entry.key)
    }
    return history
  }

  static func write(_ history: LearnedDomains, stateFolder: String) throws(Failure) {
    let entries = history.domains.sorted { $0.key < $1.key }.map {
      JSON.Member($0.key, $0.value.map(\.description).json)
    }
    let document: JSON = ["version": version, "interfaces": JSON.object(entries)]
    try Files.write(document.fileContent, to: path(in: stateFolder))
  }
}
