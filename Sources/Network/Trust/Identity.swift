import OpenSSL
import Platform
import Primitives
import Settings

/// A certificate, the intermediates to send with it, and its private key.
package final class Identity: Sendable {
  /// Time enough to renew by hand. Certificates that live briefly warn in their last third instead.
  private static let renewalNotice = Interval.days(30)

  package let certifiedKey: CertifiedKey
  private let source: IdentitySource

  /// A file's password is in memory only until this returns.
  package init(_ source: IdentitySource) throws(Failure) {
    self.source = source
    let password = try source.password?.load()
    let matched: CertifiedKey?
    switch source.files {
    case .pkcs12(let path):
      let content = try PKCS12File.open(path, password: password)
      matched = CertifiedKey(content.key, among: content.certificates)
    case .pem(let certificatePath, let keyPath):
      let certificates = try Certificate.load(certificatePath)
      matched = CertifiedKey(try Key.load(keyPath, password: password), among: certificates)
    case .token(let certificatePath, let uri):
      matched = try TokenKey.open(uri, pin: password, among: Certificate.load(certificatePath))
    }
    guard let certified = matched else {
      throw .usage(
        "the key in \(source.keyPlace) does not match the certificate in "
          + "\(source.certificatePath.printable). Use the pair that was issued together.")
    }
    let own = certified.certificate
    guard own.hasStrongKey else {
      throw .usage(
        "the key in \(source.keyPlace) is too weak (\(own.keyDescription)). "
          + "Use RSA of 2048 bits or more, or an elliptic curve of 256.")
    }
    certifiedKey = certified
  }

  package func warnings(at now: Timestamp) -> [String] {
    // Others, not the group: sharing a key through a group, such as ssl-cert, is how it is done.
    let exposed = source.secretPaths.filter {
      (Files.status(of: $0)?.permissions ?? 0) & 0o004 != 0
    }
    var warnings = exposed.map { "any user can read \($0.printable). Run chmod o-r on it." }
    let certificate = certifiedKey.certificate
    let end = certificate.notAfter
    let place = source.certificatePath.printable
    if now > end {
      warnings.append("the certificate in \(place) expired on \(end.date). Renew it.")
    } else if end - now < min(Self.renewalNotice, (end - certificate.notBefore) / 3) {
      warnings.append("the certificate in \(place) expires on \(end.date). Renew it.")
    }
    return warnings
  }
}

extension IdentitySource {
  /// Every file that it reads.
  package var paths: [String] {
    (certificatePath == keyPath ? [] : [certificatePath]) + secretPaths
  }

  fileprivate var secretPaths: [String] { [keyPath, try? password?.path()].compactMap { $0 } }

  fileprivate var certificatePath: String {
    switch files {
    case .pkcs12(let path), .pem(let path, _), .token(let path, _): path
    }
  }

  fileprivate var keyPath: String? {
    switch files {
    case .pkcs12(let path), .pem(_, let path): path
    case .token: nil
    }
  }

  /// Where the key is, safe to show.
  fileprivate var keyPlace: String {
    switch files {
    case .pkcs12(let path), .pem(_, let path): path.printable
    case .token(_, let uri): uri.description
    }
  }
}

extension IdentitySource.Password {
  func load() throws(Failure) -> Secret { try Secret(passwordFile: path()) }

  fileprivate func path() throws(Failure) -> String {
    switch self {
    case .file(let path): return path
    case .credential(let name):
      guard let folder = Environment.value(of: "CREDENTIALS_DIRECTORY") else {
        throw .usage(
          "the password is the systemd credential \(name.quoted), but CREDENTIALS_DIRECTORY is "
            + "not set. Run pinion from a unit that has LoadCredential=\(name.printable):FILE.")
      }
      return folder + "/" + name
    }
  }
}
