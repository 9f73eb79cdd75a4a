import CPinion
import Glibc
import Primitives

/// Reports that a file has changed: in place, by a rename, or because a symbolic link on the way to
/// it was swapped, as Kubernetes and certbot do.
package final class FileWatcher {
  /// A file must stay the same for this long, so that one is not read while it is being written.
  private static let settlingTime = Interval.milliseconds(200)

  package var onChange: () -> Void = {}

  private let loop: EventLoop
  private let inotify: Descriptor
  private let seesEachWrite: Bool
  private var watches: Set<Int32> = []
  private var known: [String: FileStatus?] = [:]
  private var lastLook: [String: FileStatus?] = [:]
  private var readAt = Clock.wall
  private lazy var timer = Timer(on: loop) { [unowned self] in look() }

  /// `seesEachWrite` is for files that their writer never closes.
  package init(on loop: EventLoop, seesEachWrite: Bool = false) throws(Failure) {
    self.seesEachWrite = seesEachWrite
    self.loop = loop
    inotify = Descriptor(
      try systemCall(to: "watch files") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) })
    try loop.watch(inotify.number, for: .readable) { [unowned self] _ in
      inotify.discardInput()
      timer.arm(noLaterThan: loop.now + Self.settlingTime)
    }
  }

  deinit { loop.unwatch(inotify.number) }

  /// Replaces the set of files, once they have been read. One that has changed since the reading
  /// began is news.
  package func watch(_ paths: [String]) {
    let before = exchange(&known, with: [:])
    for path in paths {
      let status = Files.status(of: path)
      let isNewer = status?.changedNanoseconds ?? 0 > (readAt.milliseconds + 1) * 1_000_000
      known[path] = .some(before[path] ?? (isNewer ? nil : status))
    }
    watchFolders()
    if known != current { timer.arm(noLaterThan: Clock.now + Self.settlingTime) }
  }

  /// The files are about to be read, so only later changes are news.
  package func catchUp() {
    known = current
    readAt = Clock.wall
  }

  private var current: [String: FileStatus?] {
    Dictionary(uniqueKeysWithValues: known.keys.map { ($0, Files.status(of: $0)) })
  }

  private func look() {
    watchFolders()
    let now = current
    let isSettled = lastLook == now
    lastLook = now
    guard now != known else { return }
    guard isSettled else { return timer.arm(after: Self.settlingTime) }
    known = now
    onChange()
  }

  private func watchFolders() {
    let events = UInt32(
      IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF)
    // A file that is a mount point, as in a container, tells its folder nothing.
    let fileEvents = events | (seesEachWrite ? UInt32(IN_MODIFY) : 0)
    let targets =
      known.keys.flatMap(Self.folders).map { ($0, events) } + known.keys.map { ($0, fileEvents) }
    let next = Set(targets.map { inotify_add_watch(inotify.number, $0, $1) }.filter { $0 >= 0 })
    for watch in watches.subtracting(next) { inotify_rm_watch(inotify.number, watch) }
    watches = next
  }

  /// The folders that hold a link on the way, and the last one on the way that exists.
  private static func folders(leadingTo path: String) -> [String] {
    var folder = "/"
    var folders = [String]()
    var rest = Files.join(Files.workingFolder, path).split(separator: "/")[...]
    // The kernel follows 40 links at most.
    while let name = rest.popFirst(), folders.count <= 40 {
      let next = Files.join(folder, String(name))
      if let target = Files.linkTarget(of: next) {
        folders.append(folder)
        rest = target.split(separator: "/")[...] + rest
        if target.hasPrefix("/") { folder = "/" }
      } else if Files.status(of: next)?.isFolder == true {
        folder = next
      } else {
        break
      }
    }
    return folders + [folder]
  }
}
