import DNSWire
import Primitives
import Settings

/// The configured records, with a PTR record for each address that has none.
package struct LocalZone: Sendable {
  private struct Node {
    var own: [LocalRecord] = []
    var wildcard: [LocalRecord] = []
  }

  private let nodes: SuffixMap<Node>
  /// Every name that has a record somewhere below it.
  private let ancestors: SuffixMap<Void>

  package init(_ records: [LocalRecord] = []) {
    var nodes: [Name: Node] = [:]
    for record in records {
      let path: WritableKeyPath<Node, [LocalRecord]> = record.isWildcard ? \.wildcard : \.own
      let siblings = nodes[record.owner]?[keyPath: path] ?? []
      guard !siblings.contains(where: { $0.data == record.data }) else { continue }
      nodes[record.owner, default: Node()][keyPath: path].append(record)
    }
    for record in records where !record.isWildcard {
      guard let address = record.data.address, !address.isUnspecified else { continue }
      let owner = Name(reverseOf: address)
      let pointer = RecordData(type: .ptr, target: record.owner)
      if nodes[owner] == nil { nodes[owner] = Node(own: [.init(owner, pointer, ttl: record.ttl)]) }
    }
    self.nodes = SuffixMap(nodes)
    let names = nodes.keys.flatMap { sequence(first: $0, next: \.parent) }
    ancestors = SuffixMap(Dictionary(names.map { ($0, ()) }) { first, _ in first })
  }

  /// The name's own records of all types, or else those of the closest wildcard above it.
  package func records(for name: @_addressable Name) -> [LocalRecord]? {
    var isOwn = false
    let node = nodes.closest(to: name) { node, isExact in
      isOwn = isExact
      return !(isExact ? node.own : node.wildcard).isEmpty
    }
    return isOwn ? node?.own : node?.wildcard
  }

  /// NXDOMAIN for such a name would deny the records below it too (RFC 8020).
  func hasRecords(below name: Name) -> Bool { ancestors[exactly: name] != nil }
}
