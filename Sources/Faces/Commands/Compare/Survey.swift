import DNSWire
import Platform
import Primitives
import Synchronization

/// Asks the old server and pinion the same names, a few at a time and at a pace that the old one allows.
final class Survey: Sendable {
  private struct Progress {
    var next = 0
    /// When the old server may be asked again.
    var turn = Clock.now
    var results: [Int: Comparison] = [:]
    var interruption: Failure?
  }

  private static let threads = 8
  /// A name that nobody blocks. If that is refused too, the refusal is not about a name.
  private static let control = Question(Name("example.com") ?? .root, .a)

  private let names: [CompactName]
  private let old: Endpoint
  private let pinion: Endpoint
  private let timeout: Interval
  private let gap: Interval
  private let progress = Mutex(Progress())

  /// `rate` is in queries a minute.
  init(of names: [CompactName], old: Endpoint, pinion: Endpoint, rate: Int, timeout: Interval) {
    self.names = names
    self.old = old
    self.pinion = pinion
    self.timeout = timeout
    gap = Interval.minutes(1) / rate
  }

  /// The results in the order of the names, and why they end early, if they do.
  func run() throws(Failure) -> (results: [Comparison], interruption: Failure?) {
    if try askOld(Self.control).responseCode == .refused {
      throw Failure(
        "\(old) refuses this host's queries. Allow this host there, or wait a minute if it is over a rate limit."
      )
    }
    let done = Semaphore()
    for _ in 0..<Self.threads {
      try Thread.detach(name: "pinion-task") { [self] in
        work()
        done.signal()
      }
    }
    for _ in 0..<Self.threads { done.wait() }
    let end = progress.withLock { $0 }
    return (names.indices.compactMap { end.results[$0] }, end.interruption)
  }

  private func work() {
    while let index = takeName() {
      let question = Question(names[index].name, .a)
      do throws(Failure) {
        let theirs = try oldOutcome(of: question)
        let reply = try? DNSExchange(question, with: pinion, timeout: timeout).reply
        let ours = reply.map { Outcome($0) } ?? .failed("no answer")
        let result = Comparison(name: names[index], old: theirs, pinion: ours)
        progress.withLock { $0.results[index] = result }
      } catch {
        let failure = error
        progress.withLock { $0.interruption = failure }
      }
    }
  }

  private func takeName() -> Int? {
    progress.withLock { progress in
      guard progress.interruption == nil, progress.next < names.count else { return nil }
      progress.next += 1
      return progress.next - 1
    }
  }

  /// Throws if the server has stopped answering any name.
  private func oldOutcome(of question: Question) throws(Failure) -> Outcome {
    if let reply = try? askOld(question) {
      let outcome = Outcome(reply)
      guard case .refused = outcome else { return outcome }
    }
    guard try askOld(Self.control).responseCode != .refused else {
      throw Failure(
        "\(old) has begun to refuse every name, as Pi-hole does over its rate limit. Wait a minute, and give a lower --rate."
      )
    }
    // A rate limit may have ended between the two.
    guard let reply = try? askOld(question) else { return .failed("no answer") }
    let outcome = Outcome(reply)
    if case .refused = outcome { return .blocked(sign: "REFUSED") }
    return outcome
  }

  private func askOld(_ question: Question) throws(Failure) -> Message {
    let turn: Instant = progress.withLock { progress in
      let turn = max(progress.turn, Clock.now)
      progress.turn = turn + gap
      return turn
    }
    Clock.sleep(max(turn - Clock.now, .zero))
    return try DNSExchange(question, with: old).reply
  }
}
