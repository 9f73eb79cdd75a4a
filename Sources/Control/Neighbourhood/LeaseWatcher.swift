import Platform
import Primitives
import Resolution

/// Follows `lease_files`, which change too often for each change to be a reload.
final class LeaseWatcher {
  var onChange: () -> Void = {}
  private(set) var files: LeaseFiles
  private(set) var leases: [Neighbourhood.Lease] = []

  private let loop: EventLoop
  private var paths: [String]
  private var watcher: FileWatcher?
  private var isReading = false
  /// Those who wait for a reading that has yet to begin.
  private var requests: [() -> Void] = []
  private lazy var expiry = Timer(on: loop) { [unowned self] in selectLeases() }

  /// Blocks until the files have been read.
  init(_ paths: [String], on loop: EventLoop) {
    self.loop = loop
    self.paths = paths
    files = LeaseFiles([])
    watch()
    adopt(LeaseFiles(paths))
  }

  /// Reads these files on another thread, and follows them from now on.
  func reload(_ paths: [String], completion: @escaping () -> Void) {
    guard !paths.isEmpty || !self.paths.isEmpty else { return completion() }
    self.paths = paths
    watch()
    requests.append(completion)
    readNext()
  }

  private func watch() {
    if paths.isEmpty {
      watcher = nil
    } else if watcher == nil {
      do { watcher = try FileWatcher(on: loop, seesEachWrite: true) } catch {
        Log.warning("\(error). SIGHUP still reads lease_files again.")
      }
    }
    watcher?.onChange = { [unowned self] in
      requests.append {}
      readNext()
    }
    watcher?.watch(paths)
    watcher?.catchUp()
  }

  private func readNext() {
    guard !isReading, !requests.isEmpty else { return }
    isReading = true
    let completions = exchange(&requests, with: [])
    loop.offload { [paths, files] in
      LeaseFiles(paths, after: files)
    } completion: { [self] files in
      isReading = false
      adopt(files)
      for completion in completions { completion() }
      readNext()
    }
  }

  private func adopt(_ next: LeaseFiles) {
    for warning in next.warnings where !files.warnings.contains(warning) { Log.warning(warning) }
    files = next
    selectLeases()
  }

  private func selectLeases() {
    let now = Clock.wall
    if let delay = files.timeToNextExpiry(at: now) {
      expiry.arm(at: Clock.now + delay)
    } else {
      expiry.cancel()
    }
    let current = files.leases(at: now)
    guard current != leases else { return }
    leases = current
    onChange()
  }
}
