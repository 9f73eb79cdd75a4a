import Downloads
import Platform
import Primitives
import Settings
import Trust

/// Keeps the newest good pin bundle, from `pin_updates`. It lives on the control loop.
package final class PinUpdater {
  /// The raw value is the `result` label in the metrics.
  package enum Outcome: String, CaseIterable, Sendable { case applied, unchanged, refused, failed }

  private struct Fetched: Sendable {
    var content: [UInt8]
    var addresses: [IPAddress] = []
  }

  /// After a failure, and at least between the fetches that pin mismatches bring forward.
  private static let retryDelay = Interval.minutes(5)

  /// The bundle has changed, so the upstreams must be built again.
  package var onChange: () -> Void = {}
  package private(set) var counts: [Outcome: Int] = [:]

  private let loop: EventLoop
  private let resolve: @Sendable (String) -> [IPAddress]
  private var settings: PinUpdateSettings?
  private var proxy: ProxyServer?
  private let stateFolder: String
  private var store: BundleStore?
  private var lastFetch: Instant?
  private var isStarted = false
  private var isFetching = false
  private lazy var saving = RetryTimer(on: loop) { [weak self] in self?.save() }
  private lazy var timer = Timer(on: loop) { [weak self] in self?.fetch() }

  package init(
    stateFolder: String, loop: EventLoop, resolve: @escaping @Sendable (String) -> [IPAddress]
  ) {
    self.stateFolder = stateFolder
    self.loop = loop
    self.resolve = resolve
  }

  package var bundle: PinBundle? { settings == nil ? nil : store?.bundle }

  /// The file to watch, if the source is one.
  package var localPaths: [String] { settings.flatMap { $0.url == nil ? [$0.source] : nil } ?? [] }

  /// At the start and at each reload. Reads the saved bundle and a local source before it returns,
  /// and does not call `onChange`.
  package func configure(_ settings: PinUpdateSettings?, proxy: ProxyServer?) {
    self.settings = settings
    self.proxy = proxy
    timer.cancel()
    guard let settings else { return }
    if store?.key != settings.publicKey {
      store = BundleStore(key: settings.publicKey, stateFolder: stateFolder)
    }
    if settings.url == nil {
      consider(Self.read(settings, known: [], through: nil, resolve), from: settings)
    } else if isStarted {
      fetch()
    }
  }

  /// Begins downloading, once names can be resolved.
  package func start() {
    isStarted = true
    if settings?.url != nil { fetch() }
  }

  /// A pin has failed, and the remedy may be waiting at the source.
  package func refreshSoon() {
    guard isStarted, settings != nil, !isFetching else { return }
    timer.arm(noLaterThan: lastFetch.map { $0 + Self.retryDelay } ?? loop.now)
  }

  /// A last attempt to save a bundle, as the process ends.
  package func flush() { if saving.isRetrying { save() } }

  private func fetch() {
    guard let settings, !isFetching else { return }
    isFetching = true
    let known = store?.sourceAddresses ?? []
    loop.offload { [proxy, resolve] in
      Self.read(settings, known: known, through: proxy, resolve)
    } completion: { [weak self] result in
      guard let self else { return }
      isFetching = false
      guard settings == self.settings else { return fetch() }
      if consider(result, from: settings) == .applied { onChange() }
    }
  }

  @discardableResult
  private func consider(_ result: Result<Fetched, Failure>, from settings: PinUpdateSettings)
    -> Outcome
  {
    let source = settings.url?.origin ?? settings.source
    var outcome = Outcome.failed
    do {
      let fetched = try result.get()
      outcome = .refused
      outcome = try accept(fetched)
    } catch {
      let kept = bundle.map { "Bundle \($0.serial) stays" } ?? "The configured pins stay"
      let verb = outcome == .failed ? "cannot get" : "refused"
      Log.warning(
        "\(verb) the pin bundle from \(source): \(error.message.droppingFullStop). \(kept) in force.",
        limitedBy: "pin bundle \(outcome)")
    }
    if outcome == .applied, let bundle {
      let names = bundle.entries.keys.sorted().joined(separator: ", ")
      Log.info("pin bundle \(bundle.serial) from \(source) is in force, for: \(names)")
    }
    counts[outcome, default: 0] += 1
    lastFetch = loop.now
    timer.arm(after: outcome == .failed ? min(settings.refresh, Self.retryDelay) : settings.refresh)
    return outcome
  }

  private func accept(_ fetched: Fetched) throws(Failure) -> Outcome {
    let isNew = try store?.offer(fetched.content, at: Clock.wall) ?? false
    if isNew || Set(store?.sourceAddresses ?? []) != Set(fetched.addresses) {
      store?.sourceAddresses = fetched.addresses
      save()
    }
    return isNew ? .applied : .unchanged
  }

  private func save() {
    do {
      try store?.save()
      saving.succeeded()
    } catch {
      if !saving.isRetrying {
        Log.warning("the pin bundle is not saved yet, and would not outlast a restart: \(error)")
      }
      saving.failed()
    }
  }

  /// Blocks. `known` stands in for the source's host when that cannot be resolved.
  private static func read(
    _ settings: PinUpdateSettings, known: [IPAddress], through proxy: ProxyServer?,
    _ resolve: @escaping @Sendable (String) -> [IPAddress]
  ) -> Result<Fetched, Failure> {
    Result { () throws(Failure) in
      guard let url = settings.url else {
        return Fetched(content: try Files.read(settings.source, limit: SignedBundle.sizeLimit))
      }
      let found = url.address == nil && proxy == nil ? resolve(url.host) : []
      let addresses = found.isEmpty ? known : found
      let download = Download(url: url, limit: SignedBundle.sizeLimit, through: proxy) {
        $0 == url.host ? addresses : resolve($0)
      }
      return Fetched(content: try download.bytes(), addresses: addresses)
    }
  }
}

extension String {
  fileprivate var droppingFullStop: Substring { dropLast(hasSuffix(".") ? 1 : 0) }
}
