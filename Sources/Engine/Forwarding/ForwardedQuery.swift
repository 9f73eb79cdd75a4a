import DNSWire
import Primitives

/// One question on its way to the upstreams. The object is used again for later ones.
final class ForwardedQuery {
  enum Purpose { case answer, healthProbe, loopProbe }

  struct Attempt {
    var serial: UInt32
    var upstream: Upstream
    var sentAt: Instant
    var edns: EDNSSupport.Use
  }

  let index: Int32
  var question = Question(.root, .ns)
  var options = QueryOptions()
  var purpose = Purpose.answer
  var priority = Priority.probe
  /// The upstreams that may be asked. A probe has none, because it is for one upstream only.
  var group: UpstreamGroup?
  var completion: ((Response) -> Void)?
  fileprivate(set) var isActive = false
  fileprivate(set) var started = Instant(sinceBoot: .zero)
  /// When to ask one more upstream.
  var hedgeAt: Instant?
  var attempts: [Attempt] = []
  /// The indices of the upstreams that have been asked.
  var asked: [Int] = []
  /// A SERVFAIL from a race, which is the result unless another upstream does better.
  var heldFailure: (answer: Answer, upstream: Upstream)?
  /// An upstream that rejected EDNS, and is asked without it if the others fail.
  var lastResort: Upstream?

  /// Whether an upstream that is up has yet to answer.
  var awaitsHealthyUpstream: Bool { attempts.contains { !$0.upstream.isDown } }

  fileprivate init(index: Int32) { self.index = index }

  func ticket(serial: UInt32) -> Ticket {
    Ticket(queryIndex: index, serial: serial, priority: priority)
  }

  func attempt(_ ticket: Ticket) -> Attempt? { attempts.first { $0.serial == ticket.serial } }

  /// Restarts the clock of the attempts that leave now. Time spent connecting is not latency.
  func noteDeparture(at now: Instant, of isLeaving: (Attempt) -> Bool) {
    for index in attempts.indices where isLeaving(attempts[index]) { attempts[index].sentAt = now }
  }

  func endAttempt(_ ticket: Ticket) {
    let attempt = attempts.removeFirst { $0.serial == ticket.serial }
    attempt?.upstream.attemptCount -= 1
  }

  func endAttempts() {
    while let attempt = attempts.popLast() { attempt.upstream.attemptCount -= 1 }
    asked.removeAll(keepingCapacity: true)
    heldFailure = nil
    lastResort = nil
  }
}

/// Every `ForwardedQuery` of a loop, in use or spare, at the index that its tickets carry.
struct ForwardedQueries {
  private(set) var all: [ForwardedQuery] = []
  private var spare: [Int] = []

  subscript(ticket: Ticket) -> ForwardedQuery { all[Int(ticket.queryIndex)] }

  var isEmpty: Bool { all.count == spare.count }

  mutating func add(
    _ question: @_addressable Question, options: QueryOptions, for purpose: ForwardedQuery.Purpose,
    at now: Instant
  ) -> ForwardedQuery {
    let index = spare.popLast() ?? all.count
    if index == all.count { all.append(ForwardedQuery(index: Int32(index))) }
    let query = all[index]
    query.question = question
    query.options = options
    query.purpose = purpose
    query.priority = .probe
    query.started = now
    query.isActive = true
    return query
  }

  mutating func remove(_ query: ForwardedQuery) {
    query.endAttempts()
    query.isActive = false
    query.group = nil
    spare.append(Int(query.index))
  }
}

extension Array {
  fileprivate mutating func removeFirst(where isMatch: (Element) -> Bool) -> Element? {
    guard let index = firstIndex(where: isMatch) else { return nil }
    return index == count - 1 ? removeLast() : remove(at: index)
  }
}
