import CPinion
import Glibc
import Primitives

/// The kernel's tables of addresses, routes and neighbours; see rtnetlink(7).
enum Netlink {
  /// One row of a table.
  struct Entry {
    /// The structure that the row starts with, such as `rtmsg`.
    var header: [UInt8]
    var attributes: [Int: [UInt8]] = [:]

    func address(_ attribute: Int) -> IPAddress? {
      attributes[attribute].flatMap { IPAddress(bytes: $0.span) }
    }

    /// In the table of addresses. Where a link has a peer, `IFA_ADDRESS` is that peer's.
    var interfaceAddress: IPAddress? { address(Int(IFA_LOCAL)) ?? address(Int(IFA_ADDRESS)) }

    func text(_ attribute: Int) -> String {
      String(decoding: (attributes[attribute] ?? []).prefix { $0 != 0 }, as: UTF8.self)
    }

    func number(_ attribute: Int) -> UInt32? {
      attributes[attribute].flatMap { $0.count == 4 ? $0.span.load(at: 0) : nil }
    }
  }

  private static let headerLength = 16

  /// A socket that hears of changes to the tables in `groups`.
  static func open(groups: Int32 = 0) throws(SystemError) -> Descriptor {
    let type = Int32(SOCK_RAW.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
    let descriptor = Descriptor(try systemCall { socket(AF_NETLINK, type, NETLINK_ROUTE) })
    var address = sockaddr_nl(
      nl_family: sa_family_t(AF_NETLINK), nl_pad: 0, nl_pid: 0, nl_groups: UInt32(groups))
    try systemCall {
      withUnsafeBytes(of: &address) {
        bind(
          descriptor.number, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self),
          socklen_t($0.count))
      }
    }
    return descriptor
  }

  /// The rows whose first `length` bytes pass `isWanted`. The kernel writes each part of a table
  /// during the read that asks for it, so this never waits.
  static func dump(
    _ request: Int, length: Int, where isWanted: (Span<UInt8>) -> Bool = { _ in true }
  ) throws(SystemError) -> [Entry] {
    let socket = try open()
    let header = nlmsghdr(
      nlmsg_len: UInt32(headerLength + length), nlmsg_type: UInt16(request),
      nlmsg_flags: UInt16(NLM_F_REQUEST | NLM_F_ROOT | NLM_F_MATCH), nlmsg_seq: 1, nlmsg_pid: 0)
    let message = withUnsafeBytes(of: header) { Array($0) } + repeatElement(0, count: length)
    try socket.writeAll(message.span)
    var entries: [Entry] = []
    var buffer = ByteBuffer()
    while try socket.read(into: &buffer, limit: 32768) > 0 {
      let hasMore = forEachRow(in: buffer.span, length: length) { _, row in
        if isWanted(row) { entries.append(entry(row, length: length)) }
      }
      guard hasMore else { break }
      buffer.removeAll()
    }
    return entries
  }

  /// Visits the rows in a datagram, each with the kind of its message. False at the end of a table.
  @discardableResult
  static func forEachRow(
    in datagram: Span<UInt8>, length: Int, _ visit: (_ kind: Int, _ row: Span<UInt8>) -> Void
  ) -> Bool {
    var offset = 0
    while datagram.count - offset >= headerLength {
      let size = Int(datagram.load(at: offset) as UInt32)
      let kind = Int(datagram.load(at: offset + 4) as UInt16)
      guard kind != NLMSG_DONE, kind != NLMSG_ERROR, size >= headerLength + length,
        size <= datagram.count - offset
      else { return false }
      visit(kind, datagram.extracting(offset + headerLength..<offset + size))
      offset += (size + 3) & ~3
    }
    return true
  }

  static func entry(_ row: Span<UInt8>, length: Int) -> Entry {
    var entry = Entry(header: Array(row.extracting(first: length)))
    var offset = length
    while row.count - offset >= 4, case let size = Int(row.load(at: offset) as UInt16), size >= 4,
      size <= row.count - offset
    {
      // The top two bits are flags, such as the one for nested attributes.
      let kind = Int(row.load(at: offset + 2) as UInt16) & 0x3FFF
      entry.attributes[kind] = Array(row.extracting(offset + 4..<offset + size))
      offset += (size + 3) & ~3
    }
    return entry
  }
}
