import CQUIC
import Primitives

// Small conveniences over GnuTLS's calling conventions.

func checkGnuTLS(_ status: Int32) throws(Failure) {
  guard status < 0 else { return }
  throw Failure("cannot start TLS: \(String(cString: gnutls_strerror(status)))")
}

/// The words for a TLS alert, such as "certificate is required".
func describeAlert(_ alert: UInt8) -> String {
  gnutls_alert_get_name(gnutls_alert_description_t(UInt32(alert)))
    .map { String(cString: $0).lowercased() } ?? "alert \(alert)"
}

extension gnutls_datum_t {
  var bytes: [UInt8] { Array(UnsafeBufferPointer(start: data, count: Int(size))) }
}

extension [UInt8] {
  func withDatum<Value>(_ body: (UnsafePointer<gnutls_datum_t>) -> Value) -> Value {
    withUnsafeBufferPointer { bytes in
      let start = UnsafeMutablePointer(mutating: bytes.baseAddress)
      var datum = gnutls_datum_t(data: start, size: UInt32(clamping: bytes.count))
      return body(&datum)
    }
  }
}
