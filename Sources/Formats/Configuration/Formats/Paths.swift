import Platform
import Primitives
import Settings

extension KeyTable {
  /// A path that need not exist yet.
  var path: Format<String> {
    Format<String>.scalar("a path") { $0.isEmpty ? nil : $0 }
      .then { path, node throws(Failure) in
        // Taken for a path, it would be shown, with any PIN in it.
        guard !TokenURI.isURI(path) else {
          throw node.failure("give a file. Only the key of a client_identity can be in a token.")
        }
        path = absolute(path, from: node.origin)
      }
  }

  /// A file that pinion will read.
  var file: Format<String> {
    path.then { path, node throws(Failure) in try checkReadable(path, at: node) }
  }

  /// A relative path starts at the configuration's folder, or, from a flag or a variable, at the
  /// working folder. Links stay as they are, because Kubernetes updates files by swapping them.
  func absolute(_ path: String, from origin: Origin) -> String {
    var base = workingFolder
    if case .file(let file, _) = origin { base = Files.join(base, Files.folder(of: file)) }
    let home = path.hasPrefix("~/") ? environment["HOME"] : nil
    let whole = home.map { $0 + path.dropFirst() } ?? Files.join(base, path)
    return "/" + whole.split(separator: "/").filter { $0 != "." }.joined(separator: "/")
  }

  func checkReadable(_ path: String, at node: Node) throws(Failure) {
    guard checksFiles else { return }
    do { try Files.checkReadable(path) } catch {
      let remedy = error == .permissionDenied ? "Let pinion's user read it." : "Check the path."
      throw node.failure("cannot read \(path.printable): \(error). \(remedy)")
    }
    if Files.status(of: path)?.isFolder == true {
      throw node.failure("\(path.printable) is a folder. Name a file in it.")
    }
  }

  /// The folder that systemd made for the service, the system's for root, or the user's own.
  var defaultStateFolder: String {
    func folder(in variable: String) -> String? {
      environment[variable].flatMap { $0.hasPrefix("/") ? $0 : nil }
    }
    if let folders = folder(in: "STATE_DIRECTORY") { return String(folders.fields(":")[0]) }
    let own =
      folder(in: "XDG_STATE_HOME") ?? folder(in: "HOME").map { Files.join($0, ".local/state") }
    guard !Environment.isRoot, let own else { return Settings.systemStateFolder }
    return Files.join(own, "pinion")
  }
}

extension Node {
  /// Whether this source is a URL rather than a path. A mistyped URL is neither.
  func isDownload() throws(Failure) -> Bool {
    guard let source = text?.trimmed, source.drop(while: \.isLetter).hasPrefix(":/") else {
      return false
    }
    // The text is not repeated: it may hold a password.
    guard let url = WebAddress(source), ["https", "http"].contains(url.scheme) else {
      throw failure(
        "this is not a usable URL. Give https:// or http:// and a host, without spaces, a user "
          + "name or a password; or give a plain path.")
    }
    return true
  }
}
