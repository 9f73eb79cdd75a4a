import DNSWire
import Primitives

/// What a server's reply to a question for A records amounts to.
enum Outcome: Sendable {
  /// `sign` is what shows the block, such as `0.0.0.0`.
  case blocked(sign: String)
  /// NXDOMAIN or NODATA: the name has no address, or the server blocks it that way.
  case empty(sign: String)
  /// `isLocal` says that the server seems to have the addresses from its own records.
  case addresses(Set<IPAddress>, isLocal: Bool)
  /// A block, a rate limit or an access list, which the reply alone does not tell apart.
  case refused
  case failed(String)

  /// Blocked, censored and filtered (RFC 8914).
  private static var blockingErrors: ClosedRange<UInt16> { 15...17 }
  /// dnscrypt-proxy blocks with such a record.
  private static var hostInfo: RecordType { RecordType(rawValue: 13) }

  init(_ reply: Message) {
    let code = reply.responseCode
    let addresses = Set(reply.answers.compactMap(\.data.address))
    if !addresses.isEmpty, addresses.allSatisfy(\.isUnspecified) {
      self = .blocked(sign: addresses.listed)
    } else if let error = reply.extendedErrors.first(where: {
      Self.blockingErrors.contains($0.code)
    }) {
      self = .blocked(sign: "extended error \(error.code)")
    } else if reply.answers.contains(where: { $0.data.type == Self.hostInfo }) {
      self = .blocked(sign: "HINFO")
    } else if code == .refused {
      self = .refused
    } else if code != .noError, code != .nameError {
      self = .failed(code.description)
    } else if addresses.isEmpty {
      self = .empty(sign: code == .nameError ? "NXDOMAIN" : "NODATA")
    } else {
      let isInside = addresses.contains { $0.isPrivate || $0.isSharedAddressSpace }
      self = .addresses(addresses, isLocal: isInside || reply.header.flags.contains(.authoritative))
    }
  }

  /// Hosts files send what they block to loopback.
  var leadsNowhere: Bool {
    switch self {
    case .blocked, .empty: true
    case .addresses(let addresses, _): addresses.allSatisfy(\.isLoopback)
    case .refused, .failed: false
    }
  }

  var result: String {
    switch self {
    case .blocked: "blocked"
    case .empty: "empty"
    case .addresses(_, let isLocal): isLocal ? "local" : "resolved"
    case .refused, .failed: "failed"
    }
  }

  var answer: String {
    switch self {
    case .blocked(let text), .empty(let text), .failed(let text): text
    case .addresses(let addresses, _): addresses.listed
    case .refused: "REFUSED"
    }
  }

  var json: JSON { ["result": result, "answer": answer] }
}

/// What both servers said about one name.
struct Comparison: Sendable {
  enum Finding {
    case same, different
    /// Other public addresses, as a CDN gives them, unless pinion has its own from a record or a rule.
    case otherAddresses
    /// One of the two, or both, gave no answer.
    case unanswered
  }

  let name: CompactName
  let old: Outcome
  var pinion: Outcome

  /// A name that gets no address from either is the same to a client, whether it is blocked or does
  /// not exist.
  var finding: Finding {
    switch (old, pinion) {

    case (.failed, _), (_, .failed), (.refused, _), (_, .refused): return .unanswered
    case (.addresses(let theirs, let areLocal), .addresses(let ours, let isLocal)):
      if areLocal || isLocal { return theirs == ours ? .same : .different }
      return theirs.isDisjoint(with: ours) ? .otherAddresses : .same
    default: return old.leadsNowhere && pinion.leadsNowhere ? .same : .different
    }
  }
}

extension Set<IPAddress> {
  fileprivate var listed: String { map(\.description).sorted().joined(separator: " ") }
}
