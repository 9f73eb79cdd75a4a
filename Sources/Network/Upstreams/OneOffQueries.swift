import DNSSEC
import DNSWire
import Forwarding
import Platform
import Primitives
import Resolution
import Settings
import Trust

// Queries for commands, which have no running proxy. Each blocks its thread on a loop of its own.

/// One question to one address of one upstream or of its proxy, over the link that the proxy would use.
package struct TrialQuery: Sendable {
  /// Each is nil if the trial did not get that far.
  package var connect: Interval?
  package var handshake: Interval?
  package var query: Interval?
  package var report: HandshakeReport?
  package var result: Result<Message, UpstreamError>
  /// Why the trust anchor's keys failed, if the trial validates and they did.
  package var anchorFailure: ValidationFailure?

  package init(
    _ question: Question, to plan: UpstreamPlan, at address: ZonedAddress, timeout: Interval,
    dnssec: DNSSECSettings = DNSSECSettings()
  )
    throws(Failure)
  {
    var upstream = plan.settings
    var tunnel = plan.tunnel
    if tunnel == nil { upstream.addresses = [address] }
    tunnel?.proxy.host = address.address.description
    tunnel?.proxy.zone = address.zone
    upstream.matchDomains = [CompactName(question.name)]
    upstream.when?.group = nil
    var settings = Settings()
    settings.timeout = timeout
    settings.upstreams = [upstream]
    settings.dnssec = dnssec
    let loop = try EventLoop()
    let client = LoopResolver(on: loop, role: nil)
    client.adopt(
      Policy(settings),
      plan: ForwardingPlan([UpstreamPlan(upstream, trust: plan.trust, tunnel: tunnel)]))
    var outcome: Result<Message, UpstreamError>?
    func end(_ first: Result<Message, UpstreamError>) {
      outcome = outcome ?? first
      loop.stop()
    }
    client.members[0].upstream.allowSilence(of: timeout)
    client.members[0].upstream.onEvent = {
      if case .failed(let error) = $0 { end(.failure(error)) }
    }
    client.resolver.lookUp(question, at: loop.now) {
      end($0.map { .success($0) } ?? .failure(.malformed("it cannot be read")))
    }
    loop.run()
    let metrics = client.resolver.metrics.upstreams[0]
    connect = metrics.connectDuration.mean
    handshake = metrics.tlsDuration.mean
    query = metrics.queryDuration.mean
    report = client.members[0].dialer?.handshake
    anchorFailure = client.resolver.metrics.dnssec.anchorFailure
    result = outcome ?? .failure(.interrupted)
  }
}

extension ForwardingPlan {
  /// Where an upstream's first hop is: at its own addresses, or at those that these upstreams give.
  package func findEndpoints(of target: UpstreamPlan, timeout: Interval) -> (
    endpoints: [Endpoint], suggestsPortal: Bool
  ) {
    guard target.knownEndpoints.isEmpty else { return (target.knownEndpoints, false) }
    let found = lookUp(target.firstHop.host, records: [], timeout: timeout)
    return (found.addresses.map { Endpoint($0, port: target.firstHop.port) }, found.suggestsPortal)
  }

  /// Resolves a host through these upstreams. Empty if they give no address.
  package func findAddresses(of host: String, records: [LocalRecord] = [], timeout: Interval)
    -> [IPAddress]
  {
    lookUp(host, records: records, timeout: timeout).addresses
  }

  private func lookUp(_ host: String, records: [LocalRecord], timeout: Interval) -> FoundAddresses {
    guard let loop = try? EventLoop() else { return FoundAddresses() }
    var settings = Settings()
    settings.records = records
    settings.timeout = timeout
    settings.upstreams = upstreams.map(\.settings)
    let resolver = LoopResolver(on: loop)
    resolver.adopt(Policy(settings), plan: self)
    var found = FoundAddresses()
    resolver.findAddresses(of: host) {
      found = $0
      loop.stop()
    }
    withExtendedLifetime(resolver, loop.run)
    return found
  }
}
