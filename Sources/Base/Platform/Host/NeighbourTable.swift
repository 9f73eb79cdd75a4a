import CPinion
import Glibc
import Primitives

/// The MAC addresses of hosts on this host's links, as the kernel knows them.
package struct NeighbourTable {
  /// The kernel has a row for each interface on which it has looked for an address.
  private struct Key: Hashable {
    var address: IPAddress
    var interface: UInt32
  }

  /// Four times what the kernel keeps by default for both families. Further rows are ignored.
  private static let limit = 8192
  private static let discardPort: UInt16 = 9

  private var rows: [Key: HardwareAddress] = [:]

  /// The table now. Empty if the kernel will not say.
  package static var current: NeighbourTable { (try? NeighbourTable(reading: ())) ?? .init() }

  private init() {}

  init(reading: Void) throws(SystemError) {
    for row in try Netlink.neighbours() { _ = update(row) }
  }

  /// An address that is on two links has the MAC from the interface with the lower number.
  package var hardwareAddresses: [IPAddress: HardwareAddress] {
    let sorted = rows.sorted { $0.key.interface < $1.key.interface }
    return Dictionary(sorted.map { ($0.key.address, $0.value) }) { first, _ in first }
  }

  package func hardwareAddress(of address: IPAddress, on interface: UInt32) -> HardwareAddress? {
    rows[Key(address: address, interface: interface)]
  }

  /// Has the kernel look for a neighbour's MAC address. Asking it outright takes a privilege, but
  /// sending an empty datagram does not.
  package static func solicit(_ neighbour: Peer) {
    guard let socket = try? Socket(.datagram, for: neighbour.address) else { return }
    let target = SocketAddress(Peer(neighbour.address, port: discardPort, scope: neighbour.scope))
    _ = target.read { sendto(socket.number, "", 0, 0, $0, $1) }
  }

  /// Takes in a row, and says whether a MAC address has come, changed or gone.
  mutating func update(_ row: Netlink.Row<ndmsg>, isDeleted: Bool = false) -> Bool {
    // Bridges report their forwarding tables in the same messages.
    guard [AF_INET, AF_INET6].contains(Int32(row.header.ndm_family)),
      let address = row.attributes.address(Int(NDA_DST))
    else { return false }
    let key = Key(address: address, interface: UInt32(bitPattern: row.header.ndm_ifindex))
    let old = rows[key]
    let new = isDeleted ? nil : Self.hardwareAddress(in: row)
    guard new != old, old != nil || rows.count < Self.limit else { return false }
    rows[key] = new
    return true
  }

  private static func hardwareAddress(in row: Netlink.Row<ndmsg>) -> HardwareAddress? {
    let state = Int32(row.header.ndm_state)
    guard state & (NUD_NOARP | NUD_FAILED | NUD_INCOMPLETE) == 0,
      let bytes = row.attributes[Int(NDA_LLADDR)], bytes.contains(where: { $0 != 0 })
    else { return nil }
    let isMulticast = bytes[0] & 1 == 1
    return isMulticast ? nil : HardwareAddress(bytes: bytes)
  }
}
