import HTTP
import Platform
import Primitives
import Settings

// HTTP Basic authentication (RFC 7617), from the URL or from `username` and `password_file`.
extension ListSource {

  /// Checks that the keys for signing in go together.
  package func validateCredentials() throws(Failure) {
    guard username != nil || passwordFile != nil else { return }
    guard !isFile else {
      throw .usage("only a list with a URL takes a username or a password_file.")
    }
    guard userInfo == nil else {
      throw .usage("give the password in the URL, or with username and password_file, not both.")
    }
    guard let username, passwordFile != nil else {
      throw .usage("give both \"username\" and \"password_file\".")
    }
    guard !username.contains(":") else {
      throw .usage("a username cannot hold a colon. Put the password in the password_file.")
    }
  }

  /// `user:password`. The file is read for each download, so that the password is not kept.
  func credentials() throws(Failure) -> [UInt8]? {
    if let userInfo {
      return PercentCoding.unescape((userInfo.contains(":") ? userInfo : userInfo + ":").utf8)
    }
    guard let username, let passwordFile else { return nil }
    return Array("\(username):\(try Files.readPassword(passwordFile))".utf8)
  }

  /// Who signs in, where that is known to be no secret. A server may give each user another list.
  var user: String? {
    let fields = userInfo?.fields(":") ?? []
    return fields.count > 1 && !fields[1].isEmpty ? String(fields[0]) : username
  }
}
