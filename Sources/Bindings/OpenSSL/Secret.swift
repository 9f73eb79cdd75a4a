import COpenSSL
import Glibc
import Platform
import Primitives

/// A password or a private key's file, in memory that is never copied and is wiped when released.
package final class Secret {
  /// A PKCS#12 file with a long chain of RSA 4096 certificates stays under 20 KB.
  private static let limit = 256 << 10

  private let storage: UnsafeMutablePointer<UInt8>
  private let capacity: Int
  private(set) var count = 0

  /// Ends in a zero byte beyond `count`, so that it is also a C string.
  init(capacity: Int = 0) {
    self.capacity = capacity
    storage = .allocate(capacity: capacity + 1)
    storage.initialize(repeating: 0, count: capacity + 1)
  }

  convenience init(reading path: String) throws(Failure) {
    self.init(capacity: Self.limit + 1)
    do throws(Failure) {
      let file = try File(reading: path)
      var added: Int
      repeat {
        added = try systemCall(to: "read \(path.printable)") {
          read(file.descriptor.number, storage + count, capacity - count)
        }
        count += added
      } while added > 0
      guard count <= Self.limit else {
        throw Failure("\(path.printable) is larger than the limit of \(Self.limit) bytes")
      }
    } catch { throw .usage(error.message) }
  }

  /// A password, without its file's final line end.
  package convenience init(passwordFile path: String) throws(Failure) {
    try self.init(reading: path)
    for ending in "\n\r".utf8 where count > 0 && storage[count - 1] == ending {
      count -= 1
      storage[count] = 0
    }
  }

  deinit {
    OPENSSL_cleanse(storage, count)
    storage.deallocate()
  }

  /// Whether it is one line of visible text, without a byte order mark or a space at either end.
  var isOneCleanLine: Bool {
    let bytes = UnsafeBufferPointer(start: storage, count: count)
    return count > 0 && bytes.allSatisfy { $0 >= 0x20 } && !bytes.starts(with: "\u{FEFF}".utf8)
      && bytes.first != 0x20 && bytes.last != 0x20
  }

  var digest: [UInt8] {
    var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
    SHA256(storage, count, &digest)
    return digest
  }

  /// Lends the content to `body` as a BIO.
  func reading<Value>(_ body: (OpaquePointer?) -> Value) -> Value {
    withExtendedLifetime(self) { OpenSSL.reading(Span(_unsafeStart: storage, count: count), body) }
  }

  func withCString<Value>(_ body: (UnsafeMutablePointer<CChar>) -> Value) -> Value {
    withExtendedLifetime(self) {
      storage.withMemoryRebound(to: CChar.self, capacity: count + 1, body)
    }
  }
}
