import COpenSSL
import Primitives

/// A log's promise to publish a certificate (RFC 6962 §3.2), as the server sent it.
package struct SignedCertificateTimestamp {
  package let logID: [UInt8]
  package let time: Timestamp
  package let extensions: [UInt8]
  package let signature: [UInt8]
  /// Whether it came inside the certificate, rather than in the handshake or the staple.
  package let isEmbedded: Bool

  /// Fails for any version but the first.
  init?(_ stamp: OpaquePointer) {
    typealias Getter = (OpaquePointer?, UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>?) -> Int
    func field(_ getter: Getter) -> [UInt8] {
      var start: UnsafeMutablePointer<UInt8>?
      let count = getter(stamp, &start)
      return Array(UnsafeBufferPointer(start: start, count: count))
    }
    guard SCT_get_version(stamp) == SCT_VERSION_V1 else { return nil }
    logID = field(SCT_get0_log_id)
    time = Timestamp(milliseconds: Int(clamping: SCT_get_timestamp(stamp)))
    extensions = field(SCT_get0_extensions)
    signature = field(SCT_get0_signature)
    isEmbedded = SCT_get_source(stamp) == SCT_SOURCE_X509V3_EXTENSION
  }
}
