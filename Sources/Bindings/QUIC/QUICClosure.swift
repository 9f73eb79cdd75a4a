import CQUIC
import Primitives

/// Why a QUIC connection has ended.
package struct QUICClosure {
  package enum Kind {
    /// It was idle, or the server closed it without an error.
    case orderly
    /// The server has reported an error, forgotten the connection, or gone.
    case lost
    /// The server has stopped acknowledging packets.
    case silent
    /// The server broke a rule or passed a limit, and pinion closed the connection.
    case violation
  }

  package let kind: Kind
  /// Safe for a log or a terminal.
  package let cause: String
  /// What to tell the server, if it may still listen.
  var farewell: ngtcp2_ccerr?
}

extension QUICClosure {
  /// The most of a server's own words that a message repeats.
  private static var reasonLimit: Int { 100 }

  init(_ error: ApplicationError) {
    self.init(kind: .violation, cause: error.text, farewell: pinion_quic_error(error.code, true))
  }

  /// For one of ngtcp2's errors.
  init(status: Int32) {
    switch status {
    case NGTCP2_ERR_IDLE_CLOSE: self.init(kind: .orderly, cause: "it was idle for too long")
    case NGTCP2_ERR_HANDSHAKE_TIMEOUT: self.init(kind: .lost, cause: "the handshake timed out")
    case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
      self.init(kind: .lost, cause: "the server does not offer QUIC version 1")
    default:
      self.init(
        kind: .violation, cause: "QUIC: \(String(cString: ngtcp2_strerror(status)))",
        farewell: pinion_quic_error(ngtcp2_err_infer_quic_transport_error_code(status), false))
    }
  }

  /// For the server's CONNECTION_CLOSE.
  init(received error: ngtcp2_ccerr, codes: ErrorCodes) {
    let isApplication = pinion_quic_is_application_error(error)
    let isOrderly = error.error_code == 0 || (isApplication && error.error_code == codes.noError)
    let words = UnsafeBufferPointer(start: error.reason, count: error.reasonlen)
    let reason = String(decoding: words.prefix(Self.reasonLimit), as: UTF8.self)
    var cause = "the server closed it"
    if !isOrderly {
      let layer = isApplication ? "error" : "QUIC error"
      cause += " with \(layer) 0x\(String(error.error_code, radix: 16))"
    }
    if !reason.isEmpty { cause += ", saying \(reason.quoted)" }
    self.init(kind: isOrderly ? .orderly : .lost, cause: cause)
  }
}

extension ngtcp2_ccerr {
  /// The TLS alert that it stands for, if any (RFC 9001 §4.8).
  var alert: UInt8? {
    let isAlert = error_code >> 8 == NGTCP2_CRYPTO_ERROR >> 8
    guard isAlert, !pinion_quic_is_application_error(self) else { return nil }
    return UInt8(truncatingIfNeeded: error_code)
  }
}
