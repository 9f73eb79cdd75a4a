import Platform
import Primitives

/// The steps that change a host's resolver, worked out before any is taken.
struct HostPlan {
  enum Change {
    case write(String, content: String)
    /// Gives the file or link a second name, so that its owner, mode and times survive too.
    case setAside(String, as: String)
    case move(String, to: String)
    /// A file, or a folder if it is empty.
    case remove(String)
    case run([String])
  }

  var changes: [Change] = []
  var notes: [String] = []
  /// Whether nothing of pinion's was in place before.
  var isFirstUse = false

  func apply(to host: Host) throws(Failure) {
    for change in changes {
      do { try change.apply(to: host) } catch {
        let remedy = Environment.isRoot ? change.remedy : "Run this with sudo."
        throw Failure("\(error.message). \(remedy)")
      }
    }
  }
}

extension HostPlan.Change: JSONConvertible {
  fileprivate func apply(to host: Host) throws(Failure) {
    switch self {
    case .write(let path, let content):
      let location = host.location(of: path)
      if !host.has(Files.folder(of: path)) {
        try Files.makeFolder(Files.folder(of: location))
        // Whatever the umask: systemd-resolved reads its configuration as its own user.
        try Files.setPermissions(0o755, of: Files.folder(of: location))
      }
      try Files.write(Array(content.utf8), to: location, permissions: 0o644)
    case .setAside(let path, let copy):
      Files.remove(host.location(of: copy))
      try Files.link(host.location(of: path), as: host.location(of: copy))
    case .move(let path, let destination):
      try Files.rename(host.location(of: path), to: host.location(of: destination))
    case .remove(let path):
      let location = host.location(of: path)
      guard Files.remove(location) || Files.status(of: location)?.isRegular != true else {
        throw Failure("cannot remove \(location.printable)")
      }
    case .run(let words):
      let outcome = try ChildProcess.run(words[0], Array(words.dropFirst()))
      guard outcome.status == 0 else {
        throw Failure(
          "\"\(words.joined(separator: " "))\" failed: \(outcome.output.trimmed.printable)")
      }
    }
  }

  fileprivate var remedy: String {
    if case .run = self { return "Check that service, and try again." }
    return "Check that the file is not read-only, immutable or mounted there by a container engine."
  }

  var text: String {
    switch self {
    case .write(let path, let content):
      (["  write \(path):"] + content.split(separator: "\n").map { "      \($0.printable)" })
        .joined(separator: "\n")
    case .setAside(let path, let copy): "  keep \(path) as \(copy)"
    case .move(let path, let destination): "  move \(path) to \(destination)"
    case .remove(let path): "  remove \(path)"
    case .run(let words): "  run \(words.joined(separator: " "))"
    }
  }

  var json: JSON {
    switch self {
    case .write(let path, let content): ["action": "write", "path": path, "content": content]
    case .setAside(let path, let copy): ["action": "keep", "path": path, "to": copy]
    case .move(let path, let destination): ["action": "move", "path": path, "to": destination]
    case .remove(let path): ["action": "remove", "path": path]
    case .run(let words): ["action": "run", "command": words]
    }
  }
}
