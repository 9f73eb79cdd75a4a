import Assets
import DNSWire
import Primitives

/// The search engines whose names are pointed at their filtering servers, as a set of bits in the
/// order of `Blocklists/safe-search.json`.
package struct SafeSearch: OptionSet, Sendable {
  private struct Redirect: Sendable {
    var engine: SafeSearch
    var rewrite: Rewrite
  }

  package let rawValue: UInt32

  private static let engines = Assets.json("Blocklists/safe-search.json")["engines"].array ?? []

  /// Where engines share a name, the stricter comes first.
  private static let redirects = engines.enumerated().reduce(into: SuffixMap<[Redirect]>()) {
    map, entry in
    guard let target = Name(entry.element["target"].string ?? "") else { return }
    let redirect = Redirect(
      engine: SafeSearch(rawValue: 1 << entry.offset),
      rewrite: Rewrite(records: [RecordData(type: .cname, target: target)]))
    for name in (entry.element["names"].array ?? []).compactMap({ Name($0.string ?? "") }) {
      map.update(name, from: []) { $0.append(redirect) }
    }
  }

  package static var names: [String] { engines.compactMap { $0["name"].string } }
  /// What `safe_search: true` stands for.
  package static var usualNames: [String] {
    engines.filter { $0["default"] != .boolean(false) }.compactMap { $0["name"].string }
  }

  package init(rawValue: UInt32) { self.rawValue = rawValue }

  init(_ wanted: [String]) {
    rawValue = wanted.compactMap { Self.names.firstIndex(of: $0) }.reduce(0) { $0 | 1 << $1 }
  }

  /// The CNAME for a name of one of these engines.
  package func rewrite(for name: @_addressable Name) -> Rewrite? {
    Self.redirects[exactly: name]?.first { contains($0.engine) }?.rewrite
  }
}
