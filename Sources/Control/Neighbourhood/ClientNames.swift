import DNSWire
import Forwarding
import Platform
import Primitives
import Resolution
import Settings

/// Asks the router for the names of clients, which go into the `Neighbourhood`. Only a reverse zone
/// that has a match domain is asked, so no other upstream is ever told who the clients are.
package final class ClientNames {
  private struct Entry {
    var name: String?
    var hardwareAddress: HardwareAddress?
    /// When it was last a neighbour, or someone wanted its name.
    var lastWanted: Instant
  }

  private static let capacity = 2048
  private static let lookUpLimit = 64
  private static let refreshInterval = Interval.minutes(10)
  private static let retention = Interval.days(1)
  /// A router answers well within this. A slower name appears the next time.
  private static let timeout = Interval.milliseconds(100)

  var onChange: () -> Void = {}

  private unowned let controller: Controller
  private var entries: [IPAddress: Entry] = [:]
  /// The match domains that may be asked. Empty while nothing needs names.
  private var zones: [CompactName] = []
  private var queued: Set<IPAddress> = []
  private var underWay: Set<IPAddress> = []
  /// What to call when no look-up is left.
  private var waiters: [Int: () -> Void] = [:]
  private var waiterCount = 0
  private lazy var timer = Timer(on: loop) { [unowned self] in refresh() }

  init(for controller: Controller) { self.controller = controller }

  private var loop: EventLoop { controller.loop }

  var names: [IPAddress: String] { entries.compactMapValues(\.name) }

  /// Finds the names of clients that need not be neighbours, and keeps them fresh for a day. When
  /// `completion` runs, `controller.configuration.devices` has those that came in time.
  package func lookUp(_ addresses: [IPAddress], completion: @escaping () -> Void = {}) {
    want(addresses)
    askNext()
    guard addresses.contains(where: { queued.contains($0) || underWay.contains($0) }) else {
      return completion()
    }
    waiterCount += 1
    waiters[waiterCount] = completion
    loop.after(Self.timeout) { [self, waiterCount] in release(waiterCount) }
  }

  /// Looks up new neighbours. An address that has passed to another MAC loses its name.
  func lookUp(neighbours: [IPAddress: HardwareAddress]) {
    for (address, mac) in neighbours where entries[address]?.hardwareAddress ?? mac != mac {
      if entries.removeValue(forKey: address)?.name != nil { onChange() }
    }
    want(Array(neighbours.keys))
    askNext()
  }

  /// Takes up a new policy. Call it as soon as that is on its way to the loops, or a look-up in a zone
  /// that has lost its match domain would go to a public upstream.
  func adopt(_ policy: Policy) {
    let routes = policy.routes.filter { $0.group == nil && !$0.upstreams.isEmpty }
    let domains = routes.lazy.flatMap(\.domains)
    let next = policy.usesClientNames ? Array(domains.filter(\.name.mayHoldReverseNames)) : []
    guard next != zones else { return }
    zones = next
    refresh()
  }

  /// Asks again for every name that is still wanted.
  private func refresh() {
    want(Array(controller.state.neighbourhood.hardwareAddresses.keys))
    let before = names
    entries = entries.filter { loop.now - $0.value.lastWanted < Self.retention && mayAsk($0.key) }
    if names != before { onChange() }
    queued = Set(entries.keys)
    askNext()
  }

  private func want(_ addresses: [IPAddress]) {
    guard !zones.isEmpty else { return }
    for address in addresses {
      if entries[address] != nil {
        entries[address]?.lastWanted = loop.now
      } else if mayAsk(address) {
        if entries.count >= Self.capacity { makeRoom() }
        entries[address] = Entry(lastWanted: loop.now)
        queued.insert(address)
      }
      guard let mac = controller.state.neighbourhood.hardwareAddresses[address] else { continue }
      entries[address]?.hardwareAddress = mac
    }
  }

  /// Drops a quarter of the entries: those without a name, and then those wanted longest ago.
  private func makeRoom() {
    let ranked = entries.sorted {
      ($0.value.name == nil ? 0 : 1, $0.value.lastWanted)
        < ($1.value.name == nil ? 0 : 1, $1.value.lastWanted)
    }
    for (address, _) in ranked.prefix(Self.capacity / 4) {
      entries[address] = nil
      queued.remove(address)
    }
  }

  private func mayAsk(_ address: IPAddress) -> Bool {
    let reverse = Name(reverseOf: address)
    return zones.contains { reverse.isWithin($0.name) }
      && controller.configuration.policy.zone.records(for: reverse) == nil
  }

  private func askNext() {
    if !entries.isEmpty { timer.arm(noLaterThan: loop.now + Self.refreshInterval) }
    while underWay.count < Self.lookUpLimit, let address = queued.popFirst() {
      guard underWay.insert(address).inserted else { continue }
      controller.loops.lookUp(Question(Name(reverseOf: address), .ptr)) { [self] reply in
        underWay.remove(address)
        if let reply { learn(reply, about: address) }
        askNext()
        if underWay.isEmpty { for waiter in waiters.keys { release(waiter) } }
      }
    }
  }

  private func learn(_ reply: Message, about address: IPAddress) {
    // A router that is down has not taken the name away.
    guard reply.responseCode != .serverFailure, let old = entries[address] else { return }
    let target = reply.answers.first { $0.data.type == .ptr }?.data.target
    let name = target.flatMap { String(learntName: $0.description) }
    guard name != old.name else { return }
    entries[address]?.name = name
    onChange()
  }

  private func release(_ waiter: Int) {
    guard let completion = waiters.removeValue(forKey: waiter) else { return }
    controller.neighbourhood.catchUp()
    completion()
  }
}

extension Name {
  fileprivate var mayHoldReverseNames: Bool { description.fields(".").last == "arpa" }
}
