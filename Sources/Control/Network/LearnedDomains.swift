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

  mutating func update(with upstreams: [UpstreamSettings]) {
    var next: [String: [CompactName]] = [:]
    for upstream in upstreams where upstream.learnsDomains {
      guard let pattern = upstream.when?.interface else { continue }
      let known = next[pattern] ?? self[pattern]
      let new = (upstream.networkMatch?.learned ?? []).filter { !known.contains($0) }
      next[pattern] = Array((known + new).suffix(Self.limit))
    }
    domains = next.filter { !$0.value.isEmpty }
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
    let document = (try? JSON(parsing: Files.read(file, limit: sizeLimit))) ?? .null
    guard document["version"].integer == version, let entries = document["interfaces"].members
    else { throw Failure("\(file.printable) cannot be read as domains in format \(version)") }
    for entry in entries {
      let names = (entry.value.array ?? []).compactMap { $0.string.flatMap { Name($0) } }
      history.domains[entry.key] = names.filter { !$0.isRoot }.map(CompactName.init)
    }
    return history
  }

  static func write(_ history: LearnedDomains, stateFolder: String) throws(Failure) {
    let entries = history.domains.sorted { $0.key < $1.key }.map {
      JSON.Member($0.key, $0.value.map(\.description).json)
    }
    let document: JSON = ["version": version, "interfaces": JSON.object(entries)]
    try Files.write(Array((document.prettyText + "\n").utf8), to: path(in: stateFolder))
  }
}
