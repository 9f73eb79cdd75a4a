import DNSWire
import Platform
import Primitives
import Resolution

/// What people have asked of the running proxy: manual rules, pauses and the portal.
///
/// Only rules outlast a restart, so a restart always leaves blocking and encryption on.
final class Controls {
  /// Gets nil once the change is in force and on disk, or else why it is only in force.
  typealias Saved = (Failure?) -> Void

  static let pauseLimit = 256
  /// Long enough for any log-in page, and short enough not to be forgotten.
  static let longestPortal = Interval.hours(1)

  let started = (instant: Clock.now, wall: Clock.wall)
  weak var proxy: (any ProxyControl)?
  private(set) var portal: (resolvers: [Endpoint], until: Instant)?

  private let loop: EventLoop
  /// The state folder, or why rules cannot be saved in it.
  private let destination: Result<String, Failure>
  private var allRules: [ManualRule] = []
  private var allPauses: [Pause] = []
  private var unsaved: [Saved] = []
  private var isSaving = false
  private lazy var portalTimer = Timer(on: loop) { [unowned self] in closePortal() }
  private lazy var sweepTimer = Timer(on: loop) { [unowned self] in publish {} }

  init(stateFolder: String?, loop: EventLoop) {
    self.loop = loop
    guard let stateFolder else {
      destination = .failure(Failure("there is no writable state_dir"))
      return
    }
    do {
      allRules = try RuleFile.read(stateFolder: stateFolder)
      destination = .success(stateFolder)
    } catch {
      // Saving would overwrite rules that may yet be recovered.
      destination = .failure(Failure("\(error). Mend or remove that file, and restart pinion"))
      Log.error(
        "no manual rule is in force: \(error). Mend or remove that file, and restart pinion.")
    }
  }

  /// Oldest first.
  var rules: [ManualRule] {
    let now = Clock.wall
    return allRules.filter { $0.expires.map { now < $0 } ?? true }
  }

  var pauses: [Pause] { allPauses.filter { Clock.wall < $0.until } }
  var overrides: Overrides { Overrides(rules: rules, pauses: pauses) }

  /// A lasting rule replaces the name's others. A timed one only covers a lasting one for its time.
  func add(_ rule: ManualRule, completion: @escaping Saved) throws(Failure) {
    let kept = rules.filter { $0.name != rule.name || ($0.expires == nil && rule.expires != nil) }
    guard kept.count < RuleFile.ruleLimit else {
      throw .usage("there are \(RuleFile.ruleLimit) manual rules already. Move some into a list.")
    }
    change(to: kept + [rule], completion)
  }

  func removeRules(for name: Name, completion: @escaping Saved) {
    change(to: rules.filter { $0.name != name }, completion)
  }

  func pause(_ client: IPAddress?, for length: Interval, completion: @escaping () -> Void)
    throws(Failure)
  {
    let kept = pauses.filter { $0.client != client }
    guard kept.count < Self.pauseLimit else {
      throw .usage("\(Self.pauseLimit) clients are paused already. Pause for everyone instead.")
    }
    allPauses = kept + [Pause(client: client, until: Clock.wall + length)]
    Log.info("blocking is paused for \(client == nil ? "everyone" : "one client"), for \(length)")
    publish(completion)
  }

  /// Nil ends every pause.
  func resume(_ client: IPAddress?, completion: @escaping () -> Void) {
    let before = pauses
    allPauses = before.filter { client != nil && $0.client != client }
    if allPauses.count < before.count { Log.info("a pause of blocking was ended early") }
    publish(completion)
  }

  func openPortal(to resolvers: [Endpoint], for length: Interval) {
    portal = (resolvers, loop.now + length)
    portalTimer.arm(after: length)
    let names = resolvers.map(\.description).joined(separator: ", ")
    Log.warning("portal mode: for \(length), names go in clear text to \(names)")
    proxy?.setPortal(resolvers: resolvers, until: loop.now + length)
  }

  func closePortal() {
    guard portal.take() != nil else { return }
    portalTimer.cancel()
    Log.info("portal mode has ended: names go to the configured upstreams again")
    proxy?.setPortal(resolvers: [], until: loop.now)
  }

  private func change(to rules: [ManualRule], _ completion: @escaping Saved) {
    allRules = rules
    publish { [self] in
      unsaved.append(completion)
      save()
    }
  }

  /// One write at a time. Changes that arrive meanwhile share the next.
  private func save() {
    guard !isSaving, !unsaved.isEmpty else { return }
    isSaving = true
    let waiting = exchange(&unsaved, with: [])
    loop.offload { [destination, rules] () -> Failure? in
      do throws(Failure) { try RuleFile.write(rules, stateFolder: destination.get()) } catch {
        return error
      }
      return nil
    } completion: { [self] failure in
      isSaving = false
      for completion in waiting { completion(failure) }
      save()
    }
  }

  /// Calls `completion` once every loop has the change.
  private func publish(_ completion: @escaping () -> Void) {
    // What has ended no longer applies, but would make every query read the clock.
    let next = (rules.compactMap(\.expires) + pauses.map(\.until)).min()
    if let next { sweepTimer.arm(after: next - Clock.wall + .seconds(1)) }
    proxy?.apply(overrides)
    proxy?.askResolvers({ _ in }, completion: { _ in completion() })
  }
}
