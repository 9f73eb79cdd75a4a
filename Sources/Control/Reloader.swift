import Configuration
import Lists
import PinUpdates
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import SharedState

/// Reads the configuration and every file that it names, and hands the result to the controller as one
/// change. So either all of it takes effect, or none.
///
/// Reloads and edits run one at a time. Requests for a reload that come during one are served together by the next.
package final class Reloader {
  private static let jobLimit = 16

  package var onBegin: () -> Void = {}
  package var onEnd: () -> Void = {}
  package private(set) var succeeded = 0
  package private(set) var failed = 0
  /// Why the last reload was refused, if it was.
  private(set) var refusal: Failure?
  /// The keys whose change waits for a restart.
  private(set) var postponed: [String] = []
  /// Whether `edits.json` holds the edits in force. Those of other replicas do not wait for it.
  var areEditsSaved = true
  let controller: Controller
  package let source: SettingsSource
  private let files: FileWatcher?
  private var isRunning = false
  private var requests: [(Failure?) -> Void] = []
  /// Changes of the edits, which take their turns between reloads.
  private var jobs: [(_ done: @escaping () -> Void) -> Void] = []

  /// With `files`, a change to any of the files brings a reload.
  package init(
    for controller: Controller, from source: SettingsSource, watching files: FileWatcher?
  ) {
    self.controller = controller
    self.source = source
    self.files = files
    controller.reloader = self
    files?.onChange = { [unowned self] in reloadChangedFiles() }
    watchFiles()
  }

  package func reload(completion: @escaping (Failure?) -> Void = { _ in }) {
    requests.append(completion)
    runNext()
  }

  /// Runs a job when no reload or other job does. It ends by calling `done`.
  func enqueue(_ job: @escaping (_ done: @escaping () -> Void) -> Void) throws(Failure) {
    guard jobs.count < Self.jobLimit else {
      throw Failure("too many changes are under way. Wait a moment.")
    }
    jobs.append(job)
    runNext()
  }

  private func reloadChangedFiles() {
    // An empty file means the public default upstreams, which a full disk must not choose for anyone.
    if let path = source.path, Files.status(of: path)?.size == 0 {
      let failure = Failure(
        "\(path.printable) is empty, so nothing is reloaded. SIGHUP would accept it.")
      refusal = failure
      return Log.warning(failure.message)
    }
    reload()
  }

  private func runNext() {
    guard !isRunning, !requests.isEmpty || !jobs.isEmpty, !controller.isStopping else { return }
    isRunning = true
    guard !requests.isEmpty else {
      return (jobs.removeFirst()) { [unowned self] in
        isRunning = false
        ServerProcess.trimMemory()
        runNext()
      }
    }
    onBegin()
    files?.catchUp()
    let completions = exchange(&requests, with: [])
    prepare { [unowned self] failure in
      if let failure { Log.error("reload refused, and nothing has changed: \(failure)") }
      if failure == nil { succeeded += 1 } else { failed += 1 }
      refusal = failure
      isRunning = false
      onEnd()
      for completion in completions { completion(failure) }
      ServerProcess.trimMemory()
      runNext()
    }
  }

  private func prepare(completion: @escaping (Failure?) -> Void) {
    do {
      var edited = try source.loadEdited(after: controller.state.edited)
      let postponed = edited.keepFixedSettings(of: controller.state.settings)
      let settings = edited.settings
      let loaded = try LoadedSettings(edited, after: controller.state.loaded)
      let admin = try AdminCredentials(settings)
      controller.lists.prepare(ListSettings(settings)) {
        [unowned self] lists in
        do throws(Failure) {
          try commit(loaded, admin, lists.get()) { _ in
            self.postponed = postponed
            completion(nil)
          }
          controller.replication?.followEdits()
          for key in postponed { Log.warning("the change to \(key) needs a restart") }
        } catch { completion(error) }
      }
    } catch { completion(error) }
  }

  func commit(
    _ loaded: LoadedSettings, _ admin: AdminCredentials, _ lists: ListManager.Prepared,
    rules: [ManualRule]? = nil, sharing edits: [SharedRecord.Content] = [],
    completion: @escaping (Failure?) -> Void
  ) throws(Failure) {
    let settings = loaded.settings
    Log.configure(level: settings.log.level, format: settings.log.format)
    controller.queryLog.configure(settings.queryLog)
    controller.queryLog.keepRecentBlocks(settings.offersSelfService)
    controller.lists.commit(lists)
    controller.pins.configure(settings.pinUpdates, proxy: settings.proxy.server)
    try controller.apply(
      .reload(loaded, admin, controller.lists.filter, controller.pins.bundle, rules: rules),
      sharing: edits
    ) { [controller] failure in
      controller.neighbourhood.reload(settings) { completion(failure) }
    }
    controller.followSharingSettings()
    watchFiles()
  }

  private func watchFiles() {
    let state = controller.state
    files?.watch(
      [source.path].compactMap { $0 } + state.loaded.paths + state.admin.paths
        + controller.lists.localPaths + controller.pins.localPaths)
  }
}
