import CPinion
import Glibc
import Primitives

/// A UDP server socket that receives and sends in batches, and allocates nothing while it does.
package final class DatagramPort {
  package static var batchSize: Int { 64 }

  package let socket: Socket
  private let isWildcard: Bool
  /// No query comes near this. One that is longer is cut off, and so malformed.
  private let incoming = DatagramBatch(slotSize: 2112)
  private let outgoing = DatagramBatch(slotSize: 1280)
  private var queued = 0

  package init(_ socket: Socket) {
    self.socket = socket
    let address = socket.localEndpoint?.address ?? .anyVersion4
    isWildcard = address.isUnspecified
    if isWildcard {
      socket.set(IP_PKTINFO, at: IPPROTO_IP)
      socket.set(IPV6_RECVPKTINFO, at: IPPROTO_IPV6)
    }
    // RFC 9715 §3.1: never fragment, and ignore the path MTU, which anyone can lower by forging ICMP.
    socket.set(IP_MTU_DISCOVER, at: IPPROTO_IP, to: IP_PMTUDISC_PROBE)
    socket.set(IPV6_MTU_DISCOVER, at: IPPROTO_IPV6, to: IPV6_PMTUDISC_PROBE)
    // Room for a burst. The kernel lowers it to net.core.rmem_max.
    socket.set(SO_RCVBUF, to: 1 << 20)
    for index in 0..<Self.batchSize {
      incoming.prepareToReceive(index, wantsLocalAddress: isWildcard)
    }
  }

  /// Takes the datagrams that are waiting, up to a batch, and returns how many. `local` is the
  /// address that one was sent to, if the socket has several.
  @inline(always)
  package func receive(_ take: (Span<UInt8>, _ peer: Peer, _ local: IPAddress?) -> Void) -> Int {
    let batch = incoming
    let count = Int(
      max(pinion_receive_messages(socket.number, batch.messages, UInt32(Self.batchSize)), 0))
    for index in 0..<count {
      let bytes = UnsafeRawBufferPointer(
        start: batch.slot(index), count: Int(batch.messages[index].length))
      take(
        Span(_unsafeBytes: bytes), batch.peers[index].peer,
        isWildcard ? batch.localAddress(index) : nil)
      batch.prepareToReceive(index, wantsLocalAddress: isWildcard)
    }
    return count
  }

  package var hasQueued: Bool { queued > 0 }

  /// Copies a datagram into the batch, which leaves when it is full or flushed.
  package func queue(_ bytes: Span<UInt8>, to peer: Peer, from local: IPAddress?) {
    outgoing.prepareToSend(queued, bytes, to: peer, from: local)
    queued &+= 1
    if queued == Self.batchSize { flush() }
  }

  /// A datagram that cannot be sent is dropped, as the network might drop it.
  package func flush() {
    var done = 0
    while done < queued {
      let sent = pinion_send_messages(
        socket.number, outgoing.messages + done, UInt32(queued - done))
      done += max(Int(sent), 1)
    }
    queued = 0
  }
}
