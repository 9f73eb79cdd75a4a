import Platform
import Primitives

/// The files of this machine, or of a system unpacked in a folder. Paths are as that system sees
/// them.
struct Host {
  private let root: String

  init(root: String) throws(Failure) {
    guard let folder = Files.resolved(root), Files.status(of: Files.join(folder, "etc")) != nil
    else {
      throw .usage("--root: \(root.quoted) has no etc folder. Name the top of a system.")
    }
    self.root = folder == "/" ? "" : folder
  }

  /// Only then are there services to tell.
  var isLive: Bool { root.isEmpty }

  /// Where the entry itself is: links are followed in its folders, but not at the end.
  func location(of path: String) -> String {
    root + Files.join(resolved(Files.folder(of: path)), Files.name(of: path))
  }

  /// Whether anything is there, even a dangling link.
  func has(_ path: String) -> Bool { isLink(path) || Files.status(of: location(of: path)) != nil }

  func isLink(_ path: String) -> Bool { Files.linkTarget(of: location(of: path)) != nil }

  /// A file's text, or nothing if it cannot be read. Resolver settings are a few hundred bytes long.
  func text(of path: String) -> String {
    (try? Files.readText(root + resolved(path), limit: 1 << 20)) ?? ""
  }

  /// Follows links as that system would, so that an absolute one never leads out of the root.
  private func resolved(_ path: String) -> String {
    var done: [Substring] = []
    var pending = Array(path.split(separator: "/").reversed())
    var linksLeft = 40  // The kernel's own limit.
    while let part = pending.popLast() {
      if part == "." { continue }
      if part == ".." {
        _ = done.popLast()
      } else if let target = Files.linkTarget(
        of: ([root[...]] + done + [part]).joined(separator: "/"))
      {
        linksLeft -= 1
        if linksLeft < 0 { return "/dev/null" }
        if target.hasPrefix("/") { done = [] }
        pending += target.split(separator: "/").reversed()
      } else {
        done.append(part)
      }
    }
    return "/" + done.joined(separator: "/")
  }
}
