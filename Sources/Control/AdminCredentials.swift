import Primitives
import Settings
import Trust

/// The admin listener's tokens and certificate. Unlike `LoadedSettings`, they are read only after the
/// process has become its user, who must own a token that is made now.
package struct AdminCredentials: Sendable {
  package private(set) var token: AdminToken?
  package private(set) var readToken: AdminToken?
  /// Why the default token is missing. That stops nothing, since DNS matters more than the API.
  private(set) var tokenFailure: Failure?
  package private(set) var tls: TLSServer?
  /// The files whose change calls for a reload.
  private(set) var paths: [String] = []

  init() {}

  init(_ settings: Settings) throws(Failure) {
    paths = [settings.admin.tokenFile, settings.admin.readTokenFile].compactMap { $0 }
    guard !settings.admin.listen.isEmpty else { return }
    do { token = try AdminToken(settings) } catch {
      guard settings.admin.tokenFile == nil else {
        throw .usage("admin.token_file: \(error.message)")
      }
      tokenFailure = error
    }
    if let path = settings.admin.readTokenFile { try loadReadToken(from: path) }
    guard let files = settings.admin.tls else { return }
    let server = try TLSServer(files, protocols: ["http/1.1"])
    tls = server
    paths += server.paths
  }

  private mutating func loadReadToken(from path: String) throws(Failure) {
    let text: String
    do { text = try AdminToken.read(path) } catch {
      throw .usage("admin.read_token_file: \(error.message)")
    }
    guard token?.matches(text) != true else {
      throw .usage(
        "admin.read_token_file holds the API's own token, which can change everything. Give it "
          + "another, such as \"openssl rand -hex 32\" prints.")
    }
    readToken = AdminToken(text)
  }
}
