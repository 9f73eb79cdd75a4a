import CPinion
import Glibc
import Primitives

/// The memory that `recvmmsg` or `sendmmsg` works on.
final class DatagramBatch {
  /// A `cmsghdr` with an `in_pktinfo` or an `in6_pktinfo`, and room for one more: a dual-stack socket
  /// gets both.
  private static var controlSize: Int { 80 }
  private static var controlHeaderSize: Int { MemoryLayout<cmsghdr>.size }

  let messages = UnsafeMutablePointer<pinion_message>.allocate(capacity: DatagramPort.batchSize)
  let peers = UnsafeMutablePointer<SocketAddress>.allocate(capacity: DatagramPort.batchSize)
  private let vectors = UnsafeMutablePointer<iovec>.allocate(capacity: DatagramPort.batchSize)
  private let controls = UnsafeMutableRawPointer.allocate(
    byteCount: controlSize * DatagramPort.batchSize, alignment: 8)
  private let slots: UnsafeMutableRawPointer
  private let slotSize: Int

  init(slotSize: Int) {
    self.slotSize = slotSize
    slots = .allocate(byteCount: slotSize * DatagramPort.batchSize, alignment: 64)
    for index in 0..<DatagramPort.batchSize {
      (peers + index).initialize(to: SocketAddress())
      (vectors + index).initialize(to: iovec(iov_base: slot(index), iov_len: slotSize))
      let header = msghdr(
        msg_name: peers + index, msg_namelen: 0, msg_iov: vectors + index, msg_iovlen: 1,
        msg_control: control(index), msg_controllen: 0, msg_flags: 0)
      (messages + index).initialize(to: pinion_message(header: header, length: 0))
    }
  }

  deinit {
    messages.deallocate()
    peers.deallocate()
    vectors.deallocate()
    controls.deallocate()
    slots.deallocate()
  }

  func slot(_ index: Int) -> UnsafeMutableRawPointer { slots + index &* slotSize }

  func prepareToReceive(_ index: Int, wantsLocalAddress: Bool) {
    messages[index].header.msg_namelen = SocketAddress.capacity
    messages[index].header.msg_controllen = wantsLocalAddress ? Self.controlSize : 0
  }

  func localAddress(_ index: Int) -> IPAddress? {
    guard messages[index].header.msg_controllen > Self.controlHeaderSize else { return nil }
    let header = control(index).load(as: cmsghdr.self)
    let data = control(index) + Self.controlHeaderSize
    guard header.cmsg_level == IPPROTO_IP else {
      return IPAddress(data.load(as: pinion_packet_info6.self).address)
    }
    // The first is this host's own address even for a broadcast, but is missing from a datagram that
    // arrived before the socket asked for it.
    let info = data.load(as: in_pktinfo.self)
    let address = info.ipi_spec_dst.s_addr == 0 ? info.ipi_addr : info.ipi_spec_dst
    return IPAddress(version4: UInt32(bigEndian: address.s_addr))
  }

  func prepareToSend(_ index: Int, _ bytes: Span<UInt8>, to peer: Peer, from local: IPAddress?) {
    precondition(bytes.count <= slotSize)
    bytes.withUnsafeBytes {
      UnsafeMutableRawBufferPointer(start: slot(index), count: $0.count).copyMemory(from: $0)
    }
    vectors[index].iov_len = bytes.count
    peers[index] = SocketAddress(peer)
    messages[index].header.msg_namelen = peers[index].length
    messages[index].header.msg_controllen = local.map { store(source: $0, at: index) } ?? 0
  }

  private func control(_ index: Int) -> UnsafeMutableRawPointer {
    controls + index &* Self.controlSize
  }

  /// Returns the length of the control message.
  private func store(source: IPAddress, at index: Int) -> Int {
    func store<Info>(_ info: Info, level: Int, type: Int32) -> Int {
      let length = Self.controlHeaderSize + MemoryLayout<Info>.size
      var header = cmsghdr()
      header.cmsg_len = length
      header.cmsg_level = Int32(level)
      header.cmsg_type = type
      control(index).storeBytes(of: header, as: cmsghdr.self)
      (control(index) + Self.controlHeaderSize).initializeMemory(as: Info.self, to: info)
      return length
    }
    guard source.isVersion4 else {
      let info = pinion_packet_info6(address: in6_addr(source), interface: 0)
      return store(info, level: Int(IPPROTO_IPV6), type: IPV6_PKTINFO)
    }
    let address = in_addr(s_addr: source.version4Bits.bigEndian)
    let info = in_pktinfo(ipi_ifindex: 0, ipi_spec_dst: address, ipi_addr: in_addr())
    return store(info, level: Int(IPPROTO_IP), type: IP_PKTINFO)
  }
}
