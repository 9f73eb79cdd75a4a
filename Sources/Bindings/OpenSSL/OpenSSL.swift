import COpenSSL
import Glibc
import Primitives

/// Small conveniences over OpenSSL's calling conventions.
enum OpenSSL {
  /// OpenSSL's socket layer cannot pass `MSG_NOSIGNAL`.
  static let ignoreBrokenPipes: Void = { signal(SIGPIPE, SIG_IGN) }()

  /// Empties this thread's error queue, and returns the last reason in it.
  static func takeError() -> String {
    defer { ERR_clear_error() }
    return ERR_reason_error_string(ERR_peek_last_error()).map { String(cString: $0) }
      ?? "unknown error"
  }

  /// Runs an `i2d_` function.
  static func encode(
    _ function: (UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>) -> Int32
  ) -> [UInt8] {
    var start: UnsafeMutablePointer<UInt8>?
    let count = Int(function(&start))
    guard count > 0, let start else { return [] }
    defer { pinion_openssl_free(start) }
    return Array(UnsafeBufferPointer(start: start, count: count))
  }

  /// Runs a `d2i_` function.
  static func decode<Value>(
    _ bytes: [UInt8], _ function: (UnsafeMutablePointer<UnsafePointer<UInt8>?>, Int) -> Value?
  ) -> Value? {
    bytes.withUnsafeBufferPointer {
      var cursor = $0.baseAddress
      return function(&cursor, $0.count)
    }
  }

  /// Lends the bytes to `body` as a BIO.
  static func reading<Value>(_ bytes: Span<UInt8>, _ body: (OpaquePointer?) -> Value) -> Value {
    bytes.withUnsafeBytes {
      let source = BIO_new_mem_buf($0.baseAddress, Int32(clamping: $0.count))
      defer { BIO_free(source) }
      return body(source)
    }
  }

  /// What `body` writes to a BIO, if it succeeds.
  static func written(by body: (OpaquePointer?) -> Bool) -> [UInt8]? {
    let sink = BIO_new(BIO_s_secmem())
    defer { BIO_free(sink) }
    guard body(sink) else { return nil }
    var bytes = [UInt8](repeating: 0, count: BIO_ctrl_pending(sink))
    BIO_read(sink, &bytes, Int32(clamping: bytes.count))
    return bytes
  }

  static func items(of stack: OpaquePointer?) -> [OpaquePointer] {
    (0..<max(OPENSSL_sk_num(stack), 0)).compactMap { OpaquePointer(OPENSSL_sk_value(stack, $0)) }
  }

  static func timestamp(_ time: UnsafePointer<ASN1_TIME>?) -> Timestamp? {
    var fields = tm()
    guard let time, ASN1_TIME_to_tm(time, &fields) == 1 else { return nil }
    return Timestamp(seconds: timegm(&fields))
  }
}
