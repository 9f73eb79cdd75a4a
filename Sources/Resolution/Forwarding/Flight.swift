import DNSWire
import Primitives

/// One question on its way to the upstreams, with every client that waits for it.
final class Flight {
  enum Purpose { case answer, probe, loopProbe }

  struct Attempt {
    var serial: UInt32
    var upstream: Upstream
    var sentAt: Instant
  }

  let index: Int32
  var question: Question
  var key: CacheKey
  var purpose = Purpose.answer
  /// Nil for a probe, which asks one upstream only, and for a flight that has landed.
  var group: UpstreamGroup?
  var isActive = false
  var started = Instant(sinceBoot: .zero)
  /// When to ask one more upstream.
  var lateAt: Instant?
  /// It has taken so long that its clients should have stale data.
  var isSlow = false
  var waiters: [Waiter] = []
  var attempts: [Attempt] = []
  /// The indices of the upstreams that have been asked.
  var asked: [Int] = []
  fileprivate var nextInBucket: Flight?

  fileprivate init(index: Int32, question: Question, key: CacheKey) {
    self.index = index
    self.question = question
    self.key = key
  }

  /// Time spent connecting is not the upstream's latency.
  func noteDeparture(of ticket: Ticket, at now: Instant) {
    for index in attempts.indices where attempts[index].serial == ticket.serial {
      attempts[index].sentAt = now
    }
  }

  func endAttempt(_ ticket: Ticket) -> Attempt? {
    guard let index = attempts.firstIndex(where: { $0.serial == ticket.serial }) else { return nil }
    attempts[index].upstream.attemptCount -= 1
    return attempts.remove(at: index)
  }

  func endAttempts() {
    for attempt in attempts { attempt.upstream.attemptCount -= 1 }
    attempts.removeAll(keepingCapacity: true)
  }
}

/// The flights in the air, found by ticket or by question. Landed ones are used again.
struct FlightTable {
  private(set) var all: [Flight] = []
  private var spare: [Flight] = []
  private var buckets = [Flight?](repeating: nil, count: 2048)

  var count: Int { all.count - spare.count }

  func find(_ question: Question, _ key: CacheKey, in group: UpstreamGroup) -> Flight? {
    var candidate = buckets[bucket(of: key)]
    while let flight = candidate {
      if flight.key == key, flight.group === group, flight.question == question { return flight }
      candidate = flight.nextInBucket
    }
    return nil
  }

  mutating func add(_ question: Question, _ key: CacheKey, at now: Instant) -> Flight {
    let flight = spare.popLast() ?? Flight(index: Int32(all.count), question: question, key: key)
    if flight.index == all.count { all.append(flight) }
    (flight.question, flight.key, flight.started) = (question, key, now)
    (flight.purpose, flight.isActive, flight.isSlow, flight.lateAt) = (.answer, true, false, nil)
    flight.nextInBucket = exchange(&buckets[bucket(of: key)], with: flight)
    return flight
  }

  mutating func remove(_ flight: Flight) {
    let bucket = bucket(of: flight.key)
    var previous = buckets[bucket]
    if previous === flight { buckets[bucket] = flight.nextInBucket }
    while let current = previous, current !== flight {
      previous = current.nextInBucket
      if previous === flight { current.nextInBucket = flight.nextInBucket }
    }
    flight.endAttempts()
    flight.asked.removeAll(keepingCapacity: true)
    // Room for one or two clients is kept. A crowd's is given back.
    flight.waiters.removeAll(keepingCapacity: flight.waiters.capacity <= 2)
    (flight.isActive, flight.group, flight.nextInBucket) = (false, nil, nil)
    spare.append(flight)
  }

  private func bucket(of key: CacheKey) -> Int { Int(key.hash) & (buckets.count &- 1) }
}
