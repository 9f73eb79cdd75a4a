import DNSWire
import OpenSSL
import Primitives

/// One of a zone's keys. OpenSSL gets it at its first use.
final class ZoneKey {
  /// RFC 3110 §2 allows 512 to 4,096 bits.
  private static var modulusLengths: ClosedRange<Int> { 64...512 }
  /// Keys in use have up to five bytes. A long exponent makes a verification a hundred times dearer.
  private static var exponentLimit: Int { 8 }

  let record: DNSKEY
  private lazy var verifier = makeVerifier()

  init(_ record: DNSKEY) { self.record = record }

  func couldHaveMade(_ signature: RRSIG) -> Bool {
    record.tag == signature.keyTag && record.algorithm == signature.algorithm
  }

  func verifies(_ signature: RRSIG, of data: [UInt8]) -> Bool {
    verifier?.verifies(signature.signature, of: data) == true
  }

  /// What a DS record for this key holds (RFC 4034 §5.1.4).
  func digest(_ type: DigestType, owner: CompactName) -> [UInt8]? {
    let algorithm: DigestAlgorithm =
      switch type {
      case .sha1: .sha1
      case .sha256: .sha256
      case .sha384: .sha384
      }
    return algorithm(owner.bytes + record.data)
  }

  private func makeVerifier() -> VerifyingKey? {
    switch record.algorithm {
    case .rsaSHA1, .rsaSHA1ForNSEC3: rsa(.sha1)
    case .rsaSHA256: rsa(.sha256)
    case .rsaSHA512: rsa(.sha512)
    case .ecdsaP256: VerifyingKey(on: .p256, point: record.publicKey)
    case .ecdsaP384: VerifyingKey(on: .p384, point: record.publicKey)
    case .ed25519: VerifyingKey(on: .ed25519, point: record.publicKey)
    case .ed448: VerifyingKey(on: .ed448, point: record.publicKey)
    }
  }

  /// The exponent's length, the exponent, and the modulus (RFC 3110 §2).
  private func rsa(_ digest: DigestAlgorithm) -> VerifyingKey? {
    var rest = record.publicKey[...]
    guard let length = rest.popFirst().map(Int.init), (1...Self.exponentLimit).contains(length),
      Self.modulusLengths.contains(rest.count - length)
    else { return nil }
    return VerifyingKey(
      rsaModulus: Array(rest.dropFirst(length)), exponent: Array(rest.prefix(length)),
      digest: digest)
  }
}
