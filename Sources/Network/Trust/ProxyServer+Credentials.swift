import Platform
import Primitives
import Settings

extension ProxyServer {
  package struct Credentials: Equatable, Sendable {
    package var username: String
    package var password: String
  }

  /// Reads the password, if there is a user.
  package func credentials() throws(Failure) -> Credentials? {
    guard let username, let passwordFile else { return nil }
    let password = try Files.readPassword(passwordFile)
    guard !password.isEmpty else {
      throw .usage("\(passwordFile.printable) has no password on its first line.")
    }
    guard url.scheme == "http" || password.utf8.count <= Self.credentialLimit else {
      throw .usage(
        "the password in \(passwordFile.printable) is longer than the \(Self.credentialLimit) "
          + "bytes that SOCKS5 can send.")
    }
    return Credentials(username: username, password: password)
  }
}
