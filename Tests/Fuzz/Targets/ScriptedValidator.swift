import DNSSEC
import DNSWire
import Forwarding
import Primitives
import Settings

/// A validator on a scripted clock, in front of an upstream that serves `SignedZones` and can lie.
package final class ScriptedValidator {
  package let zones: SignedZones
  /// Changes each reply before it is written.
  package var tampers: [(Question, inout UpstreamReply) -> Void] = []
  /// Changes each reply's bytes.
  package var damage: (inout [UInt8]) -> Void = { _ in }
  /// The questions of each round trip, as `NAME TYPE`.
  package var rounds: [[String]] = []
  /// How often the validator has yielded and been woken.
  package private(set) var wakeUps = 0
  /// How far the wall clock is wrong.
  package var clockError = Interval.zero
  package var now = Instant(sinceBoot: .zero)
  package private(set) lazy var validator: Validator = Validator(
    wrapping: ScriptedHandle(of: self), wallTime: { [unowned self] in wallTime }
  ) { [unowned self] in alarm = min(alarm ?? $0, $0) }
  private let route: Route
  private var waiting: [(question: Question, completion: (Response) -> Void)] = []
  private var alarm: Instant?

  package init(
    domain: String = ".", cacheSize: Int = 1 << 20,
    _ configure: (inout Settings, SignedZones) throws -> Void = { _, _ in }
  ) throws {
    zones = try SignedZones.shared.get()
    route = Route(domains: [CompactName(text: domain)], upstreams: ["only"], cacheScope: 1)
    var settings = Settings()
    settings.dnssec.validates = true
    settings.dnssec.trustAnchors = [try zones.anchor()]
    try configure(&settings, zones)
    validator.adopt(settings, routes: [route], cacheSize: cacheSize)
  }

  /// Asks some questions at once, and returns their answers in the order in which they end. One that
  /// ends without an answer is left out.
  package func resolve(_ questions: [Question], options: QueryOptions = .dnssecOK) throws
    -> [Answer]
  {
    var responses: [Response] = []
    for question in questions {
      try validator.ask(question, options: options, route: route.id, priority: .normal, at: now) {
        responses.append($0)
      }
    }
    while responses.count < questions.count {
      if waiting.isEmpty {
        now = max(now, try require(some: alarm.take(), "a validation that waits is woken"))
        wakeUps += 1
        validator.advance(to: now)
      } else {
        answerRound()
      }
    }
    if !waiting.isEmpty { answerRound() }
    try require(responses.count == questions.count, "each question ends once")
    return responses.compactMap { try? $0.result.get() }
  }

  fileprivate func take(_ question: Question, _ completion: @escaping (Response) -> Void) {
    waiting.append((question, completion))
  }

  private var wallTime: Timestamp { SigningKey.now + now.sinceBoot + clockError }

  private func answerRound() {
    let round = exchange(&waiting, with: [])
    rounds.append(round.map { "\($0.question.name) \($0.question.type)" })
    for (question, completion) in round {
      var reply = zones.reply(to: question)
      for tamper in tampers { tamper(question, &reply) }
      var message = reply.message(to: question)
      damage(&message)
      completion(Response(result: Self.read(message, to: question), upstream: 0, time: now))
    }
  }

  /// Lets through what `Forwarder` does.
  private static func read(_ message: [UInt8], to question: Question) -> Result<
    Answer, UpstreamError
  > {
    var scratch = ByteBuffer()
    guard
      let answer = try? Answer(
        reading: message.span, to: question, bounds: TTLBounds(), scratch: &scratch),
      [.noError, .nameError, .serverFailure, .nameExists].contains(answer.responseCode)
    else { return .failure(.malformed("it cannot be read")) }
    return .success(answer)
  }
}

private final class ScriptedHandle: DNSHandle {
  private unowned let script: ScriptedValidator

  init(of script: ScriptedValidator) { self.script = script }

  func ask(
    _ question: @_addressable Question, options: QueryOptions, route: Route.ID, priority: Priority,
    at now: Instant, completion: @escaping (Response) -> Void
  ) throws(UpstreamError) { script.take(question, completion) }

  func isDown(route: Route.ID) -> Bool { false }
}
