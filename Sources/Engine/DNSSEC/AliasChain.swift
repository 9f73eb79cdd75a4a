import DNSWire

/// The sets of a response that lead from the question to its answer. All others are left out, so
/// nothing can ride along with what is validated.
struct AliasChain {
  enum Ending {
    /// The last link has the records asked for.
    case data
    /// The response has nothing for the name that the links lead to.
    case nothing(at: CompactName)
    /// The last link is a DNAME that makes the name too long.
    case overflow
  }

  struct Link {
    var set: SignedSet
    /// For a DNAME, the CNAME that it stands for. That has no signature (RFC 6672 §5.3.1).
    var synthesized: RRset?
  }

  /// More than any resolver follows.
  private static var aliasLimit: Int { 24 }

  private(set) var links: [Link] = []
  private(set) var ending = Ending.data

  init(of response: SignedResponse, to question: Question, under anchors: Anchors)
    throws(Interruption)
  {
    let type = question.type
    var name = CompactName(question.name)
    while links.count <= Self.aliasLimit {
      if let dname = Self.dname(above: name, type, in: response, anchors) {
        guard let target = dname.target.flatMap({ name.replacing(dname.owner, with: $0) }) else {
          links.append(Link(set: dname))
          ending = .overflow
          return
        }
        if let given = response.answer(name, .cname), given.set.canonicalRecords != [target.bytes] {
          throw .bogus(.contradiction, in: dname.owner)
        }
        let alias = RRset(name, .cname, ttl: dname.set.ttl, records: [target.bytes])
        links.append(Link(set: dname, synthesized: alias))
        if type == .cname || type == .any { return }
        name = target
        continue
      }
      let data = response.answers.filter { $0.owner == name && ($0.type == type || type == .any) }
      links += data.map { Link(set: $0) }
      guard data.isEmpty else { return }
      guard let alias = response.answer(name, .cname), let target = alias.target else {
        ending = .nothing(at: name)
        return
      }
      links.append(Link(set: alias))
      name = target
    }
    throw .bogus(.overBudget, in: CompactName(question.name))
  }

  /// The highest DNAME above a name. One above the name's anchor cannot speak for it.
  private static func dname(
    above name: CompactName, _ type: RecordType, in response: SignedResponse, _ anchors: Anchors
  ) -> SignedSet? {
    let candidates = response.answers.filter { $0.type == .dname && name.isBelow($0.owner) }
    guard !candidates.isEmpty else { return nil }
    let top = anchors.anchor(for: name.home(of: type))?.zone ?? .root
    return candidates.filter { $0.owner.isWithin(top) }.min { $0.owner.count < $1.owner.count }
  }
}
