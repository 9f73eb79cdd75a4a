import Platform
import Primitives
import Settings

/// The addresses of a host name, and how long they may be used.
package struct FoundAddresses {
  package var addresses: [IPAddress] = []
  var ttl = Interval.zero
  /// Whether there are none because a captive portal seems to be in the way.
  package var suggestsPortal = false
}

/// Where one upstream or its proxy is: at the addresses that it was given, or where the bootstrap says.
///
/// A clear-text upstream with a name is usually a container, which moves when it is made again and
/// long before its TTL ends. So when it stops answering, the bootstrap's cache is passed over.
final class UpstreamAddresses {
  /// Finds a host's addresses, and never reports inside the call.
  typealias Resolve = (
    _ host: String, _ skipsCache: Bool, _ completion: @escaping (FoundAddresses) -> Void
  ) -> Void

  /// The least time between two questions that reach the bootstrap because of failures.
  private static let shortestLifetime = Interval.seconds(1)

  /// The latest that are known. A look-up that finds none leaves them.
  private(set) var endpoints: [Endpoint]
  let isFixed: Bool
  /// About the latest look-up.
  private(set) var suggestsPortal = false

  private let url: WebAddress
  private let followsMoves: Bool
  private let loop: EventLoop
  private let resolve: Resolve
  private var expires = Instant(sinceBoot: .zero)
  private var nextUncached = Instant(sinceBoot: .zero)
  private var isInDoubt = false
  private var isLookingUp = false

  init(of plan: UpstreamPlan, on loop: EventLoop, resolve: @escaping Resolve) {
    endpoints = plan.knownEndpoints
    isFixed = !endpoints.isEmpty
    url = plan.firstHop
    followsMoves = !isFixed && !plan.settings.transport.isEncrypted
    self.loop = loop
    self.resolve = resolve
  }

  /// Whether a link should look up again before it goes on using the addresses.
  var isDue: Bool { followsMoves && !isLookingUp && loop.now >= expires }

  /// Notes that the upstream has not answered at these addresses.
  func doubt() {
    isInDoubt = followsMoves
    expires = min(expires, nextUncached)
  }

  /// `completion` never runs inside this call, nor once this object has gone.
  func lookUp(_ completion: @escaping () -> Void) {
    let skipsCache = isInDoubt && loop.now >= nextUncached
    if skipsCache {
      isInDoubt = false
      nextUncached = loop.now + Self.shortestLifetime
    }
    isLookingUp = true
    resolve(url.host, skipsCache) { [weak self] found in
      self?.adopt(found)
      if self != nil { completion() }
    }
  }

  private func adopt(_ found: FoundAddresses) {
    isLookingUp = false
    suggestsPortal = found.suggestsPortal
    expires = loop.now + max(found.ttl, Self.shortestLifetime)
    if !found.addresses.isEmpty { endpoints = found.addresses.map { Endpoint($0, port: url.port) } }
    if found.addresses.isEmpty || isInDoubt { doubt() }
  }
}
