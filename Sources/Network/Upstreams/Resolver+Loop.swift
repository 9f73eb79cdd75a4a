import DNSWire
import Platform
import Primitives
import Resolution
import Settings

extension Resolver {
  /// A resolver that `loop` wakes. It refuses every name until it adopts a policy.
  package convenience init(on loop: EventLoop, feed: QueryFeed? = nil, loopCount: Int = 1) {
    var settings = Settings()
    settings.upstreams = []
    self.init(
      Policy(settings), upstreams: [],
      host: LiveHostState(), seed: .random(in: 0 ... .max), feed: feed,
      loopCount: loopCount, at: loop.now)
    let timer = Timer(on: loop) { [unowned self] in advance(to: loop.now) }
    wake = { timer.arm(noLaterThan: $0) }
  }

  /// Asks for both families, and reports later in the turn or in a later one, IPv4 first.
  package func findAddresses(
    of host: String, on loop: EventLoop, completion: @escaping ([IPAddress]) -> Void
  ) {
    guard let name = Name(host) else { return loop.afterEvents { completion([]) } }
    var found = [IPAddress]()
    var pending = 2
    var timer: Timer?
    timer = Timer(on: loop) {
      timer = nil
      completion(found.filter(\.isVersion4) + found.filter { !$0.isVersion4 })
    }
    for type in [RecordType.a, .aaaa] {
      lookUp(Question(name, type), at: loop.now) { message in
        // More than this would only make a race last longer than any query.
        found += message?.answers.compactMap(\.data.address).prefix(8) ?? []
        pending -= 1
        // RFC 8305 §3: one family's addresses wait 50 ms for the other's.
        if pending == 0 || !found.isEmpty { timer?.arm(after: .milliseconds(50 * pending)) }
      }
    }
  }
}

/// This host's clock and neighbours.
package final class LiveHostState: HostState {
  private var neighbours = NeighbourTable()

  package init() {}

  package var wallTime: Timestamp { Clock.wall }
  package var minuteOfWeek: Int { Clock.minuteOfWeek(at: Clock.wall) }

  package func hardwareAddress(of address: IPAddress) -> HardwareAddress? {
    neighbours.hardwareAddress(of: address)
  }
}
