import CCurl
import Glibc
import OpenSSL

enum CurlLibrary {
  /// Whether libcurl has started. Ask before any other call, since it must get all of its memory
  /// from one allocator.
  #if PLAIN_MALLOC
    // The pool would hide a use after free from AddressSanitizer.
    static let isReady = curl_global_init(Int(CURL_GLOBAL_ALL)) == CURLE_OK
  #else
    static let isReady =
      curl_global_init_mem(
        Int(CURL_GLOBAL_ALL), { BlockPool.allocate($0) }, { BlockPool.release($0) },
        { BlockPool.resize($0, to: $1) },
        { text in
          guard let text else { return nil }
          let size = strlen(text) + 1
          return BlockPool.allocate(size)?.initializeMemory(as: CChar.self, from: text, count: size)
        },
        { count, stride in
          let (size, isTooLarge) = count.multipliedReportingOverflow(by: stride)
          guard !isTooLarge, count >= 0, let memory = BlockPool.allocate(size) else { return nil }
          memory.initializeMemory(as: UInt8.self, repeating: 0, count: size)
          return memory
        }) == CURLE_OK
  #endif
}

/// Makes the delegate that decides about one TLS connection.
package typealias MakeHandshake = () -> any HandshakeDelegate
