import DNSWire
import Primitives
import Settings

// The questions that pinion asks on its own account. They go out only while clients' queries are
// waiting or arriving, and tell the upstream nothing about those.
extension Forwarder {
  /// Acts on an upstream's silence.
  func checkForStall(_ upstream: Upstream, at now: Instant) {
    switch upstream.stallDetector.verdict(at: now, queryTimeout: timeout) {
    case .healthy: break
    case .probe:
      probe(upstream, at: now)
      // A query that has come back to pinion waits for itself, so a loop looks like silence too.
      if now >= upstream.loopCheckDue, !upstream.isLooping { probeForLoop(upstream, at: now) }
    case .replaceConnection(let length):
      reset(upstream, because: upstream.silenceMeans ?? .stalled(for: length), at: now)
    }
  }

  /// Tells an upstream that declines some questions from one that declines them all: after a few in a
  /// row it gets a probe, and is down only if it declines that too.
  func noteDecline(
    _ error: UpstreamError, of purpose: ForwardedQuery.Purpose, by upstream: Upstream,
    at now: Instant
  ) {
    if purpose == .answer {
      upstream.recordDecline(error)
      if upstream.isDecliningMuch, !upstream.isProbing, !upstream.isDown {
        probe(upstream, at: now)
      }
    } else if upstream.isDecliningMuch {
      var failure = error
      failure.scope = .upstream
      upstream.record(failure, at: now)
    }
  }

  /// Asks something that any resolver has at hand.
  func probe(_ upstream: Upstream, at now: Instant) {
    upstream.isProbing = true
    guard !upstream.isLooping else { return probeForLoop(upstream, at: now) }
    send(
      Question(upstream.domain, upstream.domain.isRoot ? .ns : .soa), .healthProbe, to: upstream,
      at: now)
  }

  func finish(
    probe query: ForwardedQuery, with answer: Answer, from upstream: Upstream, at now: Instant
  ) {
    let purpose = query.purpose
    let wasLooping = upstream.isLooping
    queries.remove(query)
    upstream.isProbing = false
    if purpose == .loopProbe {
      let record = loopProbe.record(below: upstream.domain)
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
    guard let record = loopProbe.record(below: upstream.domain) else { return }
    send(Question(record.owner.name, .txt), .loopProbe, to: upstream, at: now)
  }

  private func send(
    _ question: Question, _ purpose: ForwardedQuery.Purpose, to upstream: Upstream, at now: Instant
  ) {
    send(queries.add(question, options: [], for: purpose, at: now), to: upstream, at: now)
  }
}
