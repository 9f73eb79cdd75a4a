import DNSWire
import OpenSSL
import Primitives
import Settings

extension CompactName {
  package init(text: String) { self.init(Name(text) ?? .root) }
}

extension FixedWidthInteger {
  fileprivate var wire: [UInt8] {
    stride(from: bitWidth - 8, through: 0, by: -8).map { UInt8(truncatingIfNeeded: self >> $0) }
  }
}

/// An Ed25519 key that signs as a zone.
package struct SigningKey: Sendable {
  package static let now = Timestamp(seconds: 1_800_000_000)

  package var zone: CompactName
  /// The data of its DNSKEY record.
  package let record: [UInt8]
  private let key: Key

  package init(zone: String, flags: UInt16 = 257) throws {
    self.zone = CompactName(text: zone)
    key = try Key.generateEd25519()
    record = flags.wire + [3, 15] + key.ed25519PublicKey
  }

  package func ds(digestType: UInt8 = 2) -> [UInt8] {
    let algorithm = digestType == 1 ? DigestAlgorithm.sha1 : .sha256
    return tag.wire + [15, digestType] + (algorithm(zone.bytes + record) ?? [])
  }

  /// The set with this key's signature in place of any other. `seconds` counts from `now`.
  package func sign(_ set: RRset, seconds: ClosedRange<Int> = -86400...86400) -> RRset {
    let labels = set.owner.labelCount - (set.owner.isWildcard ? 1 : 0)
    var head = set.type.rawValue.wire + [15, UInt8(labels)] + set.ttl.wire
    head += UInt32(Self.now.seconds + seconds.upperBound).wire
    head += UInt32(Self.now.seconds + seconds.lowerBound).wire
    head += tag.wire + zone.bytes
    var data = head
    for record in set.records.sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      data += set.owner.bytes + set.type.rawValue.wire + [0, 1]
      data += set.ttl.wire + UInt16(record.count).wire + record
    }
    var signed = set
    signed.signatures = [head + ((try? key.sign(data)) ?? [])]
    return signed
  }

  private var tag: UInt16 {
    let sum = record.enumerated().reduce(0) { $0 + Int($1.element) << ($1.offset % 2 == 0 ? 8 : 0) }
    return UInt16(truncatingIfNeeded: sum + sum >> 16)
  }
}

/// What an upstream says, in a form that is easy to tamper with.
package struct UpstreamReply: Sendable {
  package var code: ResponseCode
  package var answers: [RRset]
  package var authorities: [RRset]
  package var errors: [(code: UInt16, text: String)] = []

  package init(_ code: ResponseCode = .noError, answers: [RRset] = [], authorities: [RRset] = []) {
    self.code = code
    self.answers = answers
    self.authorities = authorities
  }

  /// It always claims to be authentic, which must never count.
  package func message(to question: Question) -> [UInt8] {
    var writer = ResponseWriter(to: question, code: code, flags: .authenticData)
    for (index, original) in (answers + authorities).enumerated() {
      var set = original
      set.section = index < answers.count ? .answer : .authority
      writer.add(set)
    }
    return writer.finish(errors: errors)
  }
}

/// A small zone and its signatures.
package struct SignedZone: Sendable {
  enum Denial { case unsigned, nsec, nsec3(iterations: UInt16, optOut: Bool) }

  package let key: SigningKey
  package private(set) var sets: [RRset]

  var name: CompactName { key.zone }
  package var denials: [RRset] { sets.filter { $0.type == .nsec || $0.type == .nsec3 } }
  /// Its SOA and every NSEC or NSEC3 record, which prove all that is true, and must prove no more.
  package var negative: [RRset] { sets.filter { $0.type == .soa } + denials }

  init(_ text: String, _ denial: Denial, content: [RRset], children: [SignedZone] = []) throws {
    key = try SigningKey(zone: text)
    let apex = key.zone
    let soa: [UInt8] = [0, 0] + [UInt8](repeating: 0, count: 16) + UInt32(3600).wire
    sets = content
    sets.append(RRset(apex, .soa, ttl: 3600, records: [soa]))
    for owner in [apex] + children.map(\.name) {
      sets.append(RRset(owner, .ns, ttl: 3600, records: [[0]]))
    }
    if case .unsigned = denial { return }
    sets.append(RRset(apex, .dnskey, ttl: 3600, records: [key.record]))
    for child in children where !child.denials.isEmpty {
      sets.append(RRset(child.name, .ds, ttl: 3600, records: [child.key.ds()]))
    }
    if case .nsec3(let iterations, let optOut) = denial {
      let skipped = optOut ? children.filter(\.denials.isEmpty).map(\.name) : []
      addNSEC3(iterations: iterations, optOut: optOut, skipping: skipped)
    } else {
      addNSEC()
    }
    sets = sets.map { [key] in key.sign($0) }
  }

  package func find(_ owner: CompactName, _ type: RecordType) -> RRset? {
    sets.first { $0.owner == owner && $0.type == type }
  }

  func has(_ name: CompactName) -> Bool { sets.contains { $0.owner.isWithin(name) } }

  /// The bitmap of these types, which are all below 256.
  package static func bitmap(_ types: [RecordType]) -> [UInt8] {
    var bits = [UInt8](repeating: 0, count: 32)
    for type in types { bits[Int(type.rawValue / 8)] |= 0x80 >> (type.rawValue % 8) }
    while bits.last == 0 { bits.removeLast() }
    return bits.isEmpty ? [] : [0, UInt8(bits.count)] + bits
  }

  private func types(at owner: CompactName) -> [RecordType] {
    sets.filter { $0.owner == owner }.map(\.type)
  }

  private mutating func addNSEC() {
    let owners = Set(sets.map(\.owner)).sorted { $0.precedes($1) }
    for (owner, next) in zip(owners, owners.dropFirst() + [name]) {
      let record = next.bytes + Self.bitmap(types(at: owner) + [.nsec, .rrsig])
      sets.append(RRset(owner, .nsec, ttl: 3600, records: [record]))
    }
  }

  private mutating func addNSEC3(iterations: UInt16, optOut: Bool, skipping: [CompactName]) {
    var links: [(hash: [UInt8], types: [RecordType])] = []
    let owners = sets.map(\.owner).filter { !skipping.contains($0) }
    let names = owners.flatMap { (name.labelCount...$0.labelCount).map($0.ancestor(labels:)) }
    for owner in Set(names) {
      var hash = owner.bytes
      for _ in 0...iterations { hash = DigestAlgorithm.sha1(hash + [0xAB]) ?? [] }
      links.append((hash, types(at: owner)))
    }
    links.sort { $0.hash.lexicographicallyPrecedes($1.hash) }
    for (link, next) in zip(links, links.dropFirst() + links.prefix(1)) {
      var record: [UInt8] = [1, optOut ? 1 : 0] + iterations.wire + [1, 0xAB, 20]
      record += next.hash + Self.bitmap(link.types)
      let label = stride(from: 0, to: 20, by: 5).map { start in
        link.hash[start..<start + 5].reduce(0) { $0 << 8 | Int($1) }.padded(to: 8, radix: 32)
      }
      let owner = CompactName(text: "\(label.joined()).\(name)")
      sets.append(RRset(owner, .nsec3, ttl: 3600, records: [record]))
    }
  }
}

/// A signed root, `tld`, and below it `nsec`, `nsec3`, `optout`, `costly` and the unsigned `plain`.
/// Each of those has the same names, with the zones `child` and the unsigned `plain` among them.
package struct SignedZones: Sendable {
  package static let shared = Result { try SignedZones() }

  package private(set) var zones: [SignedZone] = []

  private init() throws {
    let kinds: KeyValuePairs<String, SignedZone.Denial> = [
      "nsec": .nsec, "nsec3": .nsec3(iterations: 1, optOut: false), "plain": .unsigned,
      "optout": .nsec3(iterations: 0, optOut: true),
      "costly": .nsec3(iterations: 51, optOut: false),
    ]
    var middle: [SignedZone] = []
    for (label, denial) in kinds {
      let zone = "\(label).tld"
      let children = try [("child", SignedZone.Denial.nsec), ("plain", .unsigned)].map {
        try SignedZone("\($0).\(zone)", $1, content: [Self.address("www.\($0).\(zone)", 9)])
      }
      zones += children
      middle.append(
        try SignedZone(zone, denial, content: Self.content(of: zone), children: children))
    }
    let top = try SignedZone("tld", .nsec, content: [], children: middle)
    zones += middle + [top, try SignedZone(".", .nsec, content: [], children: [top])]
  }

  /// The zone that a name is in.
  package subscript(name: String) -> SignedZone { zone(of: CompactName(text: name)) }

  package func anchor(_ zone: String = ".") throws -> TrustAnchor {
    try TrustAnchor(parsing: "\(zone) DS \(RecordData(type: .ds, bytes: self[zone].key.ds()))")
  }

  package static func address(_ owner: String, _ last: UInt8) -> RRset {
    RRset(CompactName(text: owner), .a, ttl: 300, records: [[192, 0, 2, last]])
  }

  package static func alias(_ owner: String, _ type: RecordType = .cname, to target: String)
    -> RRset
  {
    RRset(CompactName(text: owner), type, ttl: 300, records: [CompactName(text: target).bytes])
  }

  /// What an honest resolver answers.
  package func reply(to question: Question) -> UpstreamReply {
    var reply = UpstreamReply()
    var name = CompactName(question.name)
    while true {
      let zone = zone(of: question.type == .ds ? name.parent : name)
      if let dname = zone.sets.first(where: { $0.type == .dname && name.isBelow($0.owner) }),
        let tree = CompactName(reading: dname.records[0], at: 0),
        let target = name.replacing(dname.owner, with: tree)
      {
        reply.answers += [dname, RRset(name, .cname, ttl: 300, records: [target.bytes])]
        name = target
        continue
      }
      var encloser = name
      while !zone.has(encloser) { encloser = encloser.parent }
      let source = encloser == name ? name : name.wildcard(belowLabels: encloser.labelCount)
      guard var set = zone.find(source, question.type) ?? zone.find(source, .cname) else {
        reply.code = zone.has(source) ? .noError : .nameError
        reply.authorities += zone.negative
        return reply
      }
      set.owner = name
      reply.answers.append(set)
      if source != name { reply.authorities += zone.denials }
      guard set.type != question.type, let target = CompactName(reading: set.records[0], at: 0)
      else { return reply }
      name = target
    }
  }

  private func zone(of name: CompactName) -> SignedZone {
    zones.filter { name.isWithin($0.name) }.sorted { $0.name.count > $1.name.count }[0]
  }

  private static func content(of zone: String) -> [RRset] {
    [
      address("www.\(zone)", 1), address("a.ent.\(zone)", 2), address("*.wild.\(zone)", 3),
      address("host.wild.\(zone)", 4), alias("alias.\(zone)", to: "www.nsec3.tld"),
      alias("tree.\(zone)", .dname, to: "child.nsec.tld"),
    ]
  }
}
