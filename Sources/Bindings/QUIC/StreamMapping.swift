import CQUIC
import Primitives

/// What a QUIC connection carries.
package enum QUICApplication {
  /// RFC 9250: each stream has the bytes of one request and of one response.
  case doq
  /// RFC 9114: each request is a POST of this media type.
  case http3(WebAddress, mediaType: String)

  var name: String { if case .doq = self { "doq" } else { "h3" } }

  var errorCodes: ErrorCodes {
    switch self {
    case .doq: ErrorCodes(noError: 0, cancelled: 3, excessiveLoad: 4)
    case .http3:
      ErrorCodes(
        noError: UInt64(NGHTTP3_H3_NO_ERROR), cancelled: UInt64(NGHTTP3_H3_REQUEST_CANCELLED),
        excessiveLoad: UInt64(NGHTTP3_H3_EXCESSIVE_LOAD))
    }
  }

  /// HTTP/3 needs three, and may open others to test that they are ignored (RFC 9114 §6.2).
  var serverStreamLimit: UInt64 { if case .doq = self { 0 } else { 8 } }
}

/// An application protocol's numbers for what a client has to say.
struct ErrorCodes {
  let noError: UInt64
  let cancelled: UInt64
  let excessiveLoad: UInt64
}

/// An error of the application protocol, which ends the connection.
struct ApplicationError: Error {
  let code: UInt64
  let text: String
}

/// The bytes that one stream has ready, as a number of vectors.
struct StreamOutput {
  static var vectorLimit: Int { 8 }

  var stream: Int64 = -1
  var vectorCount = 0
  var isFinal = false
}

/// How an application protocol lays exchanges onto streams. Most calls come from inside ngtcp2.
protocol StreamMapping: AnyObject {
  /// Whether the server has asked for no more requests.
  var isGoingAway: Bool { get }

  /// Opens the streams that the protocol itself needs.
  func start(opening openStream: () -> Int64?) throws(ApplicationError)
  func submit(_ exchange: QUICExchange) throws(ApplicationError)

  func nextOutput(into vectors: UnsafeMutablePointer<ngtcp2_vec>) throws(ApplicationError)
    -> StreamOutput
  func noteSent(_ count: Int, on stream: Int64) throws(ApplicationError)
  func noteAcknowledged(_ count: UInt64, on stream: Int64) throws(ApplicationError)
  /// The stream can take no more until `unblock`, which for one that is shut never comes.
  func block(_ stream: Int64)
  func unblock(_ stream: Int64) throws(ApplicationError)

  func receive(_ bytes: UnsafeBufferPointer<UInt8>, on stream: Int64, isFinal: Bool)
    throws(ApplicationError)
  /// The server has given the stream up.
  func noteReset(of stream: Int64, code: UInt64) throws(ApplicationError)
  /// Nothing more will be read from the stream.
  func abandon(_ stream: Int64) throws(ApplicationError)
  func close(_ stream: Int64, code: UInt64) throws(ApplicationError)
}
