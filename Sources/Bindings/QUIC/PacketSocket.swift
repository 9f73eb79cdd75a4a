import CPinion
import CQUIC
import Glibc
import Platform

/// A connected UDP socket, with room for the packets that come and go.
final class PacketSocket {
  /// What Ethernet carries over IPv6. The server is told to send nothing longer.
  static var receivedSize: Int { 1452 }
  /// What every path must carry (RFC 9000 §14). Queries gain nothing from more.
  static var sentSize: Int { 1200 }
  /// Packets that one system call reads.
  private static var batchSize: Int { 32 }
  static var footprint: Int { batchSize * receivedSize + sentSize }

  let socket: Socket
  /// Where the next packet is put together.
  let outgoing = UnsafeMutablePointer<UInt8>.allocate(capacity: sentSize)
  private let incoming = UnsafeMutablePointer<UInt8>.allocate(capacity: batchSize * receivedSize)
  private let vectors = UnsafeMutablePointer<iovec>.allocate(capacity: batchSize)
  private let messages = UnsafeMutablePointer<pinion_message>.allocate(capacity: batchSize)

  init(_ socket: Socket) {
    self.socket = socket
    for index in 0..<Self.batchSize {
      let slot = incoming + index * Self.receivedSize
      (vectors + index).initialize(to: iovec(iov_base: slot, iov_len: Self.receivedSize))
      var message = pinion_message()
      message.header.msg_iov = vectors + index
      message.header.msg_iovlen = 1
      (messages + index).initialize(to: message)
    }
  }

  deinit {
    outgoing.deallocate()
    incoming.deallocate()
    vectors.deallocate()
    messages.deallocate()
  }

  /// Lends the socket's two addresses to `body`.
  func withPath<Value>(_ body: (UnsafePointer<ngtcp2_path>) -> Value) -> Value {
    withUnsafeTemporaryAllocation(of: sockaddr_in6.self, capacity: 2) { storage in
      storage.initialize(repeating: sockaddr_in6())
      func address(_ index: Int) -> ngtcp2_addr {
        let start = UnsafeMutableRawPointer(storage.baseAddress?.advanced(by: index))
        return ngtcp2_addr(
          addr: start?.assumingMemoryBound(to: sockaddr.self),
          addrlen: socklen_t(MemoryLayout<sockaddr_in6>.size))
      }
      var path = ngtcp2_path(local: address(0), remote: address(1), user_data: nil)
      getsockname(socket.number, path.local.addr, &path.local.addrlen)
      getpeername(socket.number, path.remote.addr, &path.remote.addrlen)
      return body(&path)
    }
  }

  /// Reads a batch, and returns how many packets it has.
  func receive() throws(SystemError) -> Int {
    Int(try systemCall { pinion_receive_messages(socket.number, messages, UInt32(Self.batchSize)) })
  }

  /// One packet of the latest batch.
  func packet(_ index: Int) -> UnsafeBufferPointer<UInt8> {
    UnsafeBufferPointer(
      start: incoming + index * Self.receivedSize, count: Int(messages[index].length))
  }

  /// Sends the first `count` bytes of `outgoing`.
  func send(_ count: Int) throws(SystemError) {
    try systemCall { Glibc.send(socket.number, outgoing, count, 0) }
  }
}
