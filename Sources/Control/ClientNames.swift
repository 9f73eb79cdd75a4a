import DNSWire
import Platform
import Primitives
import QueryLog
import Resolution
import Settings

/// Names for clients' addresses: from the local records, or else from a reverse zone that has a match
/// domain. No other upstream is ever told who the clients are, and nothing is looked up until
/// someone reads the log.
package final class ClientNames {
  private static let capacity = 2048
  private static let lookUpLimit = 64
  private static let lifetime = Interval.minutes(10)
  /// A router answers well within this. A slower name appears the next time.
  private static let timeout = Interval.milliseconds(100)

  private unowned let controller: Controller
  private var learnt: [IPAddress: (name: String?, expires: Instant)] = [:]
  private var underWay: Set<IPAddress> = []

  init(for controller: Controller) { self.controller = controller }

  private var loop: EventLoop { controller.loop }

  func forget() { learnt = [:] }

  /// As far as it is known now.
  package func name(of address: IPAddress) -> String? {
    controller.configuration.policy.zone.name(of: address) ?? learnt[address]?.name
  }

  package func names(
    of addresses: [IPAddress],
    completion: @escaping ([IPAddress: String]) -> Void
  ) {
    let wanted = Set(addresses)
    var waiting: (() -> Void)? = { [self] in
      completion(wanted.reduce(into: [:]) { $0[$1] = name(of: $1) })
    }
    let due = wanted.filter { needsLookUp($0) }.prefix(Self.lookUpLimit - underWay.count)
    var remaining = due.count
    underWay.formUnion(due)
    for address in due {
      controller.loops.lookUp(Question(Name(reverseOf: address), .ptr)) { [self] reply in
        let name = reply?.answers.first { $0.data.type == .ptr }?.data.target?.description
        underWay.remove(address)
        if learnt.count >= Self.capacity { forget() }
        learnt[address] = (name, loop.now + Self.lifetime)
        remaining -= 1
        if remaining == 0 { waiting.take()?() }
      }
    }
    loop.after(due.isEmpty ? .zero : Self.timeout) { waiting.take()?() }
  }

  /// Reads an address, a device's name, or a client's name with or without its domain.
  package func client(_ text: String) -> LogSearch.Client {
    if let address = IPAddress(ignoringZone: text) { return LogSearch.Client(addresses: [address]) }
    let wanted = text.lowercased()
    let known = Set(controller.state.settings.records.compactMap(\.data.address) + learnt.keys)
      .filter {
        name(of: $0).map { ($0 + ".").hasPrefix(wanted + ".") } ?? false
      }
    return LogSearch.Client(addresses: Array(known.prefix(16)), device: wanted)
  }

  private func needsLookUp(_ address: IPAddress) -> Bool {
    let reverse = Name(reverseOf: address)
    return !underWay.contains(address) && learnt[address].map { $0.expires <= loop.now } ?? true
      && controller.configuration.policy.zone.records(for: reverse) == nil
      && controller.state.settings.upstreams.flatMap(\.matchDomains).contains {
        !$0.isRoot && reverse.isWithin($0.name)
      }
  }
}
