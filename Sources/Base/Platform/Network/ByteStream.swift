import Glibc
import Primitives

/// How far one step on a non-blocking stream got.
package enum StreamProgress {
  /// This many bytes were read or written; 0 when `establish` has finished.
  case moved(Int)
  case wantsRead
  case wantsWrite
  /// The peer has finished sending.
  case ended
  case failed(Failure)
}

/// TCP, or TLS over it.
package protocol ByteStream: AnyObject {
  var socket: Socket { get }
  /// Whether `read` has more to give that epoll cannot see.
  var holdsInput: Bool { get }
  /// The protocol agreed through ALPN.
  var applicationProtocol: String? { get }
  /// The name in the peer's verified client certificate.
  var clientName: String? { get }
  /// The server name (SNI) that a client asked for. It is untrusted text.
  var serverName: String? { get }

  /// An estimate of the memory that the stream itself holds.
  var footprint: Int { get }
  /// Advances the handshake.
  func establish() -> StreamProgress
  func read(into buffer: inout ByteBuffer, limit: Int) -> StreamProgress
  /// May take only the start. After `wantsWrite`, the next call begins with the same bytes.
  func write(_ bytes: Span<UInt8>) -> StreamProgress
  /// Says goodbye, if the protocol has a way to, without waiting.
  func shutDown()
}

/// Clear text over a connected socket.
package final class TCPStream: ByteStream {
  package let socket: Socket

  package init(_ socket: Socket) { self.socket = socket }

  package var holdsInput: Bool { false }
  package var footprint: Int { 0 }
  package var applicationProtocol: String? { nil }
  package var clientName: String? { nil }
  package var serverName: String? { nil }

  package func establish() -> StreamProgress { .moved(0) }

  package func read(into buffer: inout ByteBuffer, limit: Int) -> StreamProgress {
    do {
      let count = try socket.receive(into: &buffer, limit: limit)
      return count == 0 ? .ended : .moved(count)
    } catch {
      return error == .wouldBlock ? .wantsRead : .failed(Failure("\(error)"))
    }
  }

  package func write(_ bytes: Span<UInt8>) -> StreamProgress {
    do { return .moved(try socket.send(bytes)) } catch {
      return error == .wouldBlock ? .wantsWrite : .failed(Failure("\(error)"))
    }
  }

  package func shutDown() { shutdown(socket.number, Int32(SHUT_WR)) }
}

// For commands, which may block.
extension ByteStream {
  package func establish(by deadline: Instant) throws(Failure) {
    _ = try complete(by: deadline) { establish() }
  }

  /// Appends what arrives next. Returns 0 when the peer has finished sending.
  package func read(into buffer: inout ByteBuffer, by deadline: Instant) throws(Failure) -> Int {
    try complete(by: deadline, mayEnd: true) { read(into: &buffer, limit: 16384) }
  }

  package func writeAll(_ bytes: Span<UInt8>, by deadline: Instant) throws(Failure) {
    var done = 0
    while done < bytes.count {
      done += try complete(by: deadline) { write(bytes.extracting(droppingFirst: done)) }
    }
  }

  private func complete(
    by deadline: Instant, mayEnd: Bool = false, _ step: () -> StreamProgress
  ) throws(Failure) -> Int {
    while true {
      let interest: Readiness
      switch step() {
      case .moved(let count): return count
      case .wantsRead: interest = .readable
      case .wantsWrite: interest = .writable
      case .ended where mayEnd: return 0
      case .ended: throw Failure("the other side closed the connection")
      case .failed(let failure): throw failure
      }
      guard socket.wait(for: interest, until: deadline) else { throw Failure("timed out") }
    }
  }
}
