import DNSWire
import Primitives
import Settings

/// The configured records, with a PTR record for each address that has none.
package final class LocalZone: Sendable {
  /// A `LocalRecord` without its owner, which is the end of any name that it answers.
  package struct Record: Sendable {
    package let data: RecordData
    package let ttl: UInt32
    fileprivate let ownerLength: UInt8

    /// The record as it would be configured, given the name that it answered.
    func text(for name: Name) -> String {
      let owner = Name(wire: name.span.extracting(last: Int(ownerLength))) ?? name
      var record = LocalRecord(owner, data, ttl: ttl)
      record.isWildcard = owner != name
      return record.description
    }
  }

  /// One owner's part of `records`: first its own, then its wildcard's.
  private struct Node {
    var start: Int32
    var wildcardStart: Int32
    var end: Int32

    func range(isOwn: Bool) -> Range<Int> {
      isOwn ? Int(start)..<Int(wildcardStart) : Int(wildcardStart)..<Int(end)
    }
  }

  private let records: [Record]
  private let nodes: SuffixMap<Node>
  private let subtrees: SubtreeIndex

  package init(_ configured: [LocalRecord]) {
    var records: [Record] = []
    records.reserveCapacity(configured.count * 2)
    var nodes = SuffixMap<Node>()
    for (owner, siblings) in Dictionary(grouping: configured, by: \.owner) {
      let start = Int32(records.count)
      records += Self.distinct(siblings.filter { !$0.isWildcard })
      let wildcardStart = Int32(records.count)
      records += Self.distinct(siblings.filter(\.isWildcard))
      let node = Node(start: start, wildcardStart: wildcardStart, end: Int32(records.count))
      nodes.insert(node, for: owner.name)
    }
    for record in configured where !record.isWildcard {
      guard let address = record.data.address, !address.isUnspecified else { continue }
      let owner = Name(reverseOf: address)
      let start = Int32(records.count)
      let node = Node(start: start, wildcardStart: start + 1, end: start + 1)
      guard nodes.insert(node, for: owner) else { continue }
      let pointer = RecordData(type: .ptr, bytes: record.owner.bytes)
      records.append(Record(data: pointer, ttl: record.ttl, ownerLength: UInt8(owner.count)))
    }
    self.records = records
    self.nodes = nodes
    subtrees = SubtreeIndex(nodes)
  }

  /// The name's own records of all types, or else those of the closest wildcard above it.
  package func records(for name: @_addressable Name) -> ArraySlice<Record>? {
    var found = 0..<0
    _ = nodes.closest(to: name) { node, isExact in
      found = node.range(isOwn: isExact)
      return !found.isEmpty
    }
    return found.isEmpty ? nil : records[found]
  }

  /// The name that an address leads back to.
  package func name(of address: IPAddress) -> String? {
    records(for: Name(reverseOf: address))?.first { $0.data.type == .ptr }?.data.target?.description
  }

  /// The addresses in its records.
  var addresses: [IPAddress] { records.compactMap(\.data.address) }

  /// NXDOMAIN for such a name would deny the records below it too (RFC 8020).
  func hasRecords(below name: Name) -> Bool { subtrees.hasDomain(within: name) }

  /// The first of one owner's records for each type and data.
  private static func distinct(_ siblings: [LocalRecord]) -> [Record] {
    var seen: Set<RecordData> = []
    return siblings.filter { seen.insert($0.data).inserted }.map {
      Record(data: $0.data, ttl: $0.ttl, ownerLength: UInt8($0.owner.count))
    }
  }
}

extension [LocalRecord] {
  /// The records, with a copy under the domain before each whose owner is one label. An address
  /// then leads back to the full name.
  func qualified(by domain: CompactName?) -> [LocalRecord] {
    guard let domain else { return self }
    return flatMap { record in
      let wire = record.owner.bytes.dropLast() + domain.bytes
      guard record.owner.name.isSingleLabel, record.owner != domain,
        let owner = Name(wire: [UInt8](wire).span)
      else { return [record] }
      var copy = record
      copy.owner = CompactName(owner)
      return [copy, record]
    }
  }
}
