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

  fileprivate init(index: Int32, question: Question, key: CacheKey) {
    self.index = index
    self.question = question
    self.key = key
  }

  /// Time spent connecting is not the upstream's latency.
  func noteDeparture(at now: Instant, of isLeaving: (Attempt) -> Bool) {
    for index in attempts.indices where isLeaving(attempts[index]) { attempts[index].sentAt = now }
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
  private var spare: [Int] = []
  private var table = HashIndex()

  var count: Int { all.count - spare.count }

  func find(_ question: Question, _ key: CacheKey, in group: UpstreamGroup) -> Flight? {
    table.first(hash: key.hash) {
      all[$0].key == key && all[$0].group === group && all[$0].question == question
    }.map { all[$0] }
  }

  mutating func add(_ question: Question, _ key: CacheKey, at now: Instant) -> Flight {
    let index = spare.popLast() ?? all.count
    if index == all.count { all.append(Flight(index: Int32(index), question: question, key: key)) }
    let flight = all[index]
    flight.question = question
    flight.key = key
    flight.started = now
    flight.purpose = .answer
    flight.isActive = true
    flight.isSlow = false
    flight.lateAt = nil
    table.insert(index, hash: key.hash)
    return flight
  }

  mutating func remove(_ flight: Flight) {
    table.remove(Int(flight.index), hash: flight.key.hash)
    flight.endAttempts()
    flight.asked.removeAll(keepingCapacity: true)
    // Room for one or two clients is kept. A crowd's is given back.
    flight.waiters.removeAll(keepingCapacity: flight.waiters.capacity <= 2)
    flight.isActive = false
    flight.group = nil
    spare.append(Int(flight.index))
  }
}
