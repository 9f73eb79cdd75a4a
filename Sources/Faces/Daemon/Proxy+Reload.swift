import Admin
import Configuration
import Lists
import PinUpdates
import Platform
import Primitives
import Settings
import Upstreams

/// Reloads run one at a time. Requests that come during one are served together by the next.
struct Reloads {
  private(set) var succeeded = 0
  private(set) var failed = 0
  fileprivate(set) var isCommitting = false
  fileprivate var isRunning = false
  fileprivate var requests: [(Failure?) -> Void] = []

  fileprivate mutating func finish(_ failure: Failure?) {
    if failure == nil { succeeded += 1 } else { failed += 1 }
    isRunning = false
  }
}

extension Proxy {
  /// Reads the configuration and every file that it names. Either all of it takes effect, or none.
  package func reload(completion: @escaping (Failure?) -> Void = { _ in }) {
    reloads.requests.append(completion)
    runReload()
  }

  func reloadChangedFiles() {
    // An empty file means the public default upstreams, which a full disk must not choose for anyone.
    if let path = source.path, Files.status(of: path)?.size == 0 {
      return Log.warning(
        "\(path.printable) is empty, so nothing is reloaded. SIGHUP would accept it.")
    }
    reload()
  }

  private func runReload() {
    guard !reloads.isRunning, !reloads.requests.isEmpty, !isStopping else { return }
    reloads.isRunning = true
    manager.notifyReloading()
    files?.catchUp()
    let requests = exchange(&reloads.requests, with: [])
    prepare { [unowned self] failure in
      if let failure { Log.error("reload refused, and nothing has changed: \(failure)") }
      reloads.finish(failure)
      manager.notify("READY=1")
      for request in requests { request(failure) }
      ServerProcess.trimMemory()
      runReload()
    }
  }

  private func prepare(completion: @escaping (Failure?) -> Void) {
    do {
      var next = try source.load()
      let postponed = next.keepFixedSettings(of: settings)
      let setup = try Setup(next, after: setup)
      let prepared = try admin.prepare(next)
      lists.prepare(ListSettings(next, stateFolder: stateFolder)) { [unowned self] outcome in
        switch outcome {
        case .failure(let failure): completion(failure)
        case .success(let lists):
          admin.commit(prepared)
          commit(setup, lists)
          for key in postponed { Log.warning("the change to \(key) needs a restart") }
          publish { completion(nil) }
        }
      }
    } catch { completion(error) }
  }

  private func commit(_ next: Setup, _ prepared: ListManager.Prepared) {
    let warnings = setup.warnings(at: Clock.wall)
    setup = next
    Log.configure(level: settings.log.level, format: settings.log.format)
    reloads.isCommitting = true
    lists.commit(prepared)
    reloads.isCommitting = false
    pins.configure(settings.pinUpdates, stateFolder: stateFolder)
    setup.forwarding.apply(pins.bundle)
    watchFiles()
    Log.info("reloaded")
    if setup.warnings(at: Clock.wall) != warnings { logWarnings() }
  }
}

extension Settings {
  /// Undoes the changes that need a restart, and names their keys. The process may have given up the
  /// right to bind ports.
  fileprivate mutating func keepFixedSettings(of old: Settings) -> [String] {
    var keys: [String] = []
    func keep<Value: Equatable>(_ key: String, _ path: WritableKeyPath<Settings, Value>) {
      if self[keyPath: path] != old[keyPath: path] { keys.append(key) }
      self[keyPath: path] = old[keyPath: path]
    }
    keep("listen", \.listen)
    keep("threads", \.threads)
    keep("state_dir", \.stateFolder)
    keep("user", \.user)
    keep("admin.listen", \.admin.listen)
    if encrypted?.dot != old.encrypted?.dot || encrypted?.doh != old.encrypted?.doh {
      keep("encrypted", \.encrypted)
    }
    return keys
  }
}
