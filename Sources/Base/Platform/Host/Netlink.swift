import CPinion
import Glibc
import Primitives

/// The kernel's tables of addresses, routes and neighbours; see rtnetlink(7).
enum Netlink {
  /// One row of a table: a structure such as `rtmsg`, and the attributes that follow it.
  struct Row<Header: BitwiseCopyable> {
    let header: Header
    let attributes: Attributes
  }

  struct Attributes {
    private var values: [Int: [UInt8]] = [:]

    init(_ bytes: Span<UInt8>) {
      var offset = 0
      while bytes.count - offset >= 4 {
        let size = Int(bytes.load(at: offset) as UInt16)
        guard size >= 4, size <= bytes.count - offset else { break }
        // The top two bits are flags, such as the one for nested attributes.
        let kind = Int(bytes.load(at: offset + 2) as UInt16) & 0x3FFF
        values[kind] = Array(bytes.extracting(offset + 4..<offset + size))
        offset += (size + 3) & ~3
      }
    }

    subscript(kind: Int) -> [UInt8]? { values[kind] }

    func address(_ kind: Int) -> IPAddress? { values[kind].flatMap { IPAddress(bytes: $0.span) } }

    func text(_ kind: Int) -> String {
      String(decoding: (values[kind] ?? []).prefix { $0 != 0 }, as: UTF8.self)
    }

    func number(_ kind: Int) -> UInt32? {
      values[kind].flatMap { $0.count == 4 ? $0.span.load(at: 0) : nil }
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

  static func links(where isWanted: (ifinfomsg) -> Bool) throws(SystemError) -> [Row<ifinfomsg>] {
    try dump(Int(RTM_GETLINK), where: isWanted)
  }

  static func addresses() throws(SystemError) -> [Row<ifaddrmsg>] { try dump(Int(RTM_GETADDR)) }

  static func neighbours() throws(SystemError) -> [Row<ndmsg>] { try dump(Int(RTM_GETNEIGH)) }

  static func unicastRoutes(where isWanted: (rtmsg) -> Bool = { _ in true }) throws(SystemError)
    -> [Row<rtmsg>]
  {
    try dump(Int(RTM_GETROUTE)) { (route: rtmsg) in route.rtm_type == RTN_UNICAST && isWanted(route)
    }
  }

  /// Visits the wanted rows in a datagram, each with the kind of its message. False at the end of a
  /// table.
  @discardableResult
  static func forEachRow<Header: BitwiseCopyable>(
    in datagram: Span<UInt8>, where isWanted: (Header) -> Bool = { _ in true },
    visit: (_ kind: Int, Row<Header>) -> Void
  ) -> Bool {
    let attributesStart = headerLength + MemoryLayout<Header>.size
    var offset = 0
    while datagram.count - offset >= headerLength {
      let size = Int(datagram.load(at: offset) as UInt32)
      let kind = Int(datagram.load(at: offset + 4) as UInt16)
      guard kind != NLMSG_DONE, kind != NLMSG_ERROR, size >= attributesStart,
        size <= datagram.count - offset
      else { return false }
      let header = datagram.bytes.unsafeLoadUnaligned(
        fromByteOffset: offset + headerLength, as: Header.self)
      if isWanted(header) {
        let attributes = Attributes(datagram.extracting(offset + attributesStart..<offset + size))
        visit(kind, Row(header: header, attributes: attributes))
      }
      offset += (size + 3) & ~3
    }
    return true
  }

  /// The kernel writes each part of a table during the read that asks for it, so this never waits.
  private static func dump<Header: BitwiseCopyable>(
    _ request: Int, where isWanted: (Header) -> Bool = { _ in true }
  ) throws(SystemError) -> [Row<Header>] {
    let socket = try open()
    let length = MemoryLayout<Header>.size
    let header = nlmsghdr(
      nlmsg_len: UInt32(headerLength + length), nlmsg_type: UInt16(request),
      nlmsg_flags: UInt16(NLM_F_REQUEST | NLM_F_ROOT | NLM_F_MATCH), nlmsg_seq: 1, nlmsg_pid: 0)
    let message = withUnsafeBytes(of: header) { Array($0) } + repeatElement(0, count: length)
    try socket.writeAll(message.span)
    var rows: [Row<Header>] = []
    var buffer = ByteBuffer()
    while try socket.read(into: &buffer, limit: 32768) > 0 {
      let hasMore = forEachRow(in: buffer.span, where: isWanted, visit: { rows.append($1) })
      guard hasMore else { break }
      buffer.removeAll()
    }
    return rows
  }
}

extension Netlink.Row<ifinfomsg> {
  var index: UInt32 { UInt32(bitPattern: header.ifi_index) }

  /// The kind of a virtual interface, and empty for hardware.
  var driver: String {
    let details = attributes[Int(IFLA_LINKINFO)] ?? []
    return Netlink.Attributes(details.span).text(Int(IFLA_INFO_KIND))
  }
}

extension Netlink.Row<ifaddrmsg> {
  /// This host's end. Where a link has a peer, `IFA_ADDRESS` is that peer's.
  var address: IPAddress? {
    attributes.address(Int(IFA_LOCAL)) ?? attributes.address(Int(IFA_ADDRESS))
  }
}

extension Netlink.Row<rtmsg> {
  /// Where the route leads. A default route has no destination.
  var destination: IPNetwork? {
    attributes.address(Int(RTA_DST.rawValue)).flatMap {
      IPNetwork($0, prefixLength: Int(header.rtm_dst_len))
    }
  }

  var gateway: IPAddress? { attributes.address(Int(RTA_GATEWAY.rawValue)) }
  /// The index of the interface that it leaves through, or 0.
  var interface: UInt32 { attributes.number(Int(RTA_OIF.rawValue)) ?? 0 }
}
