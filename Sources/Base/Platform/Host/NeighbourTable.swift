import CPinion
import Primitives

/// The MAC addresses of hosts on this host's links, as the kernel knows them.
package struct NeighbourTable {
  /// How old the copy may be before a hit, and before a miss, has it read again.
  private static let lifetime = (hit: Interval.seconds(5), miss: Interval.milliseconds(250))

  private var entries: [IPAddress: HardwareAddress] = [:]
  private var readAt: Instant?

  package init() {}

  package mutating func hardwareAddress(of address: IPAddress) -> HardwareAddress? {
    guard !address.isLoopback else { return nil }
    let known = entries[address]
    let now = Clock.now
    if let readAt, now - readAt < (known == nil ? Self.lifetime.miss : Self.lifetime.hit) {
      return known
    }
    readAt = now
    guard let rows = try? Netlink.dump(Int(RTM_GETNEIGH), length: MemoryLayout<ndmsg>.size) else {
      return known
    }
    entries.removeAll(keepingCapacity: true)
    for row in rows {
      // An address may also have a row without a MAC address, on another link.
      guard let host = row.address(Int(NDA_DST)), let bytes = row.attributes[Int(NDA_LLADDR)],
        bytes.contains(where: { $0 != 0 }), let hardware = HardwareAddress(bytes: bytes)
      else { continue }
      entries[host] = hardware
    }
    return entries[address]
  }
}
