import DNSWire
import Primitives
import Settings

// The questions that pinion asks on its own account. They go out only while clients' queries are
// waiting or arriving, and tell the upstream nothing about those.
extension Forwarder {
  /// Acts on an upstream's silence.
  func watch(_ upstream: Upstream, at now: Instant) {
    switch upstream.stallDetector.verdict(at: now) {
    case .healthy: break
    case .probe:
      probe(upstream, at: now)
      // A query that has come back to pinion waits for itself, so a loop looks like silence too.
      if now >= upstream.loopCheckDue, !upstream.isLooping { probeForLoop(upstream, at: now) }
    case .replaceConnection: reset(upstream, because: .stalled, at: now)
    }
  }

  /// Asks something that any resolver has at hand.
  func probe(_ upstream: Upstream, at now: Instant) {
    upstream.isProbing = true
    guard !upstream.isLooping else { return probeForLoop(upstream, at: now) }
    send(
      Question(upstream.domain, upstream.domain.isRoot ? .ns : .soa), .probe, to: upstream, at: now)
  }

  func land(probe flight: Flight, _ answer: Answer, _ upstream: Upstream, at now: Instant) {
    let purpose = flight.purpose
    let wasLooping = upstream.isLooping
    flights.remove(flight)
    upstream.isProbing = false
    if purpose == .loopProbe {
      let record = resolver.policy.routing.loopProbe(below: upstream.domain)
      let answers = (try? Message(reading: answer.message))?.answers ?? []
      upstream.isLooping = answers.contains { $0.data == record?.data }
    }
    if !upstream.isLooping {
      upstream.recordAnswer(after: nil, at: now)
    } else if !wasLooping {
      reset(upstream, because: .loop, at: now)
    }
  }

  private func probeForLoop(_ upstream: Upstream, at now: Instant) {
    upstream.loopCheckDue = now + .seconds(30)
    guard let record = resolver.policy.routing.loopProbe(below: upstream.domain) else { return }
    send(Question(record.owner, .txt), .loopProbe, to: upstream, at: now)
  }

  private func send(
    _ question: Question, _ purpose: Flight.Purpose, to upstream: Upstream, at now: Instant
  ) {
    let flight = flights.add(question, CacheKey(question, [], hash: resolver.hash), at: now)
    flight.purpose = purpose
    ask(upstream, flight, at: now)
  }
}
