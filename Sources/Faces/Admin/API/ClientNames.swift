import Configuration
import DNSWire
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import Upstreams

/// Names for clients' addresses: from the local records, or else from a reverse zone that has a match
/// domain. No other upstream is ever told who the clients are, and nothing is looked up until
/// someone reads the log.
final class ClientNames {
  private static let capacity = 2048
  private static let lookUpLimit = 64
  private static let lifetime = Interval.minutes(10)
  /// A router answers well within this. A slower name appears the next time.
  private static let timeout = Interval.milliseconds(100)

  private let loop: EventLoop
  private var learnt: [IPAddress: (name: String?, expires: Instant)] = [:]
  private var underWay: Set<IPAddress> = []

  init(loop: EventLoop) { self.loop = loop }

  func forget() { learnt = [:] }

  /// As far as it is known now.
  func name(of address: IPAddress, _ proxy: any ProxyControl) -> String? {
    proxy.policy.zone.records(for: Name(reverseOf: address))?.first { $0.data.type == .ptr }?
      .data.target?.description ?? learnt[address]?.name
  }

  func names(
    of addresses: [IPAddress], _ proxy: any ProxyControl,
    completion: @escaping ([IPAddress: String]) -> Void
  ) {
    let wanted = Set(addresses)
    var waiting: (() -> Void)? = { [self] in
      completion(wanted.reduce(into: [:]) { $0[$1] = name(of: $1, proxy) })
    }
    let due = wanted.filter { needsLookUp($0, proxy) }.prefix(Self.lookUpLimit - underWay.count)
    var remaining = due.count
    underWay.formUnion(due)
    for address in due {
      proxy.lookUpName(of: address) { [self] name in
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
  func client(_ text: String, _ proxy: any ProxyControl) -> LogSearch.Client {
    if let address = IPAddress(text) { return LogSearch.Client(addresses: [address]) }
    let wanted = text.lowercased()
    let known = Set(proxy.settings.records.compactMap(\.data.address) + learnt.keys).filter {
      name(of: $0, proxy).map { ($0 + ".").hasPrefix(wanted + ".") } ?? false
    }
    return LogSearch.Client(addresses: Array(known.prefix(16)), device: wanted)
  }

  private func needsLookUp(_ address: IPAddress, _ proxy: any ProxyControl) -> Bool {
    let reverse = Name(reverseOf: address)
    return !underWay.contains(address) && learnt[address].map { $0.expires <= loop.now } ?? true
      && proxy.policy.zone.records(for: reverse) == nil
      && proxy.settings.upstreams.flatMap(\.matchDomains).contains {
        !$0.isRoot && reverse.isWithin($0)
      }
  }
}
