import Primitives
import Settings

/// The keys of `client_identity`, of which only some combinations make an `IdentitySource`.
private struct WrittenIdentity {
  enum PrivateKey {
    case file(String)
    case token(TokenURI)
  }

  var pkcs12: String?
  var certificate: String?
  var key: PrivateKey?
  var passwordFile: String?
  var passwordCredential: String?
}

extension KeyTable {
  var identity: Format<IdentitySource> {
    let keys: [Key<WrittenIdentity>] = [
      Key("pkcs12", \.pkcs12, file.optional, "A PKCS#12 file with the certificate and key"),
      Key("certificate", \.certificate, file.optional, "Or a PEM chain, leaf first"),
      Key("key", \.key, privateKey.optional, "And its PEM key, or a pkcs11: URI"),
      Key("password_file", \.passwordFile, file.optional, "A file that holds the password or PIN"),
      Key(
        "password_credential", \.passwordCredential, Format.label.optional,
        "Or a systemd credential that holds it"),
    ]
    let written = Format.mapping(WrittenIdentity(), keys)
    return Format(
      read: { node throws(Failure) in try written.read(node).source(at: node) },
      write: { written.write(WrittenIdentity($0)) }, schema: written.schema)
  }

  private var privateKey: Format<WrittenIdentity.PrivateKey> {
    let file = file
    return Format(
      read: { node throws(Failure) in
        guard let text = node.text?.trimmed, TokenURI.isURI(text) else {
          return .file(try file.read(node))
        }
        return .token(try node.locating { () throws(Failure) in try TokenURI(text) })
      },
      write: {
        switch $0 {
        case .file(let path): file.write(path)
        case .token(let uri): .string(uri.text)
        }
      }, schema: file.schema)
  }
}

extension WrittenIdentity {
  init(_ source: IdentitySource) {
    switch source.files {
    case .pkcs12(let path): pkcs12 = path
    case .pem(let chain, let privateKey):
      certificate = chain
      key = .file(privateKey)
    case .token(let chain, let uri):
      certificate = chain
      key = .token(uri)
    }
    switch source.password {
    case .file(let path): passwordFile = path
    case .credential(let name): passwordCredential = name
    case nil: break
    }
  }

  func source(at node: Node) throws(Failure) -> IdentitySource {
    guard passwordFile == nil || passwordCredential == nil else {
      throw node.failure("give \"password_file\" or \"password_credential\", not both.")
    }
    let password =
      passwordFile.map(IdentitySource.Password.file) ?? passwordCredential.map { .credential($0) }
    switch (pkcs12, certificate, key) {
    case (let path?, nil, nil): return IdentitySource(.pkcs12(path), password: password)
    case (nil, let certificate?, .token(let uri)):
      return IdentitySource(.token(certificate: certificate, key: uri), password: password)
    case (nil, let certificate?, .file(let key)):
      return IdentitySource(.pem(certificate: certificate, key: key), password: password)
    default: throw node.failure("give either \"pkcs12\", or both \"certificate\" and \"key\".")
    }
  }
}
