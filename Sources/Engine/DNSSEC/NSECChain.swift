import DNSWire

/// Proofs from a zone's verified NSEC records (RFC 4035 §5.4).
struct NSECChain {
  private struct Link {
    var owner: CompactName
    var next: CompactName
    var types: TypeBitmap
  }

  private let zone: CompactName
  private var links: [Link] = []

  init(zone: CompactName) { self.zone = zone }

  mutating func add(_ record: [UInt8], at owner: CompactName) {
    guard let next = CompactName(reading: record, at: 0), next.isWithin(zone),
      let types = TypeBitmap(record[next.count...])
    else { return }
    links.append(Link(owner: owner, next: next, types: types))
  }

  func absence(of name: CompactName, _ type: RecordType) -> Absence? {
    if let link = link(at: name) { return link.types.absence(of: type, at: name) }
    if isEmptyNonTerminal(name) { return .noData }
    guard let encloser = closestEncloser(of: name) else { return nil }
    let wildcard = name.wildcard(belowLabels: encloser)
    if let link = link(at: wildcard) { return link.types.absence(of: type, atWildcard: wildcard) }
    if isEmptyNonTerminal(wildcard) { return .noData }
    return link(covering: wildcard) == nil ? nil : .noName
  }

  /// The labels of a name's longest ancestor that exists, if it is proven that the name does not.
  func closestEncloser(of name: CompactName) -> Int? {
    guard let link = link(covering: name), !link.next.isBelow(name) else { return nil }
    let labels = max(name.labelsShared(with: link.owner), name.labelsShared(with: link.next))
    return labels < name.labelCount ? labels : nil
  }

  private func isEmptyNonTerminal(_ name: CompactName) -> Bool {
    link(covering: name)?.next.isBelow(name) == true
  }

  private func link(at name: CompactName) -> Link? { links.first { $0.owner == name } }

  /// The zone's last record leads back to its apex.
  private func link(covering name: CompactName) -> Link? {
    links.first { link in
      link.owner.precedes(name) && (name.precedes(link.next) || link.next == zone)
        && !(name.isBelow(link.owner) && link.types.hidesDescendants)
    }
  }
}
