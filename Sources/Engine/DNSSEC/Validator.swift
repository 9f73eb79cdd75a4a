import DNSWire
import Forwarding
import Primitives
import Settings

/// A handle that validates what another handle answers (RFC 4035 §5). It does no I/O.
///
///     ask with DO and CD → AliasChain → TrustChain ⇄ look-ups → signatures, Denial → a new message
///
/// A secure answer has the AD bit, an insecure one has not, and a bogus one becomes a SERVFAIL that
/// says why. Look-ups take the question's own route, and meet neither rules nor the answer cache.
package final class Validator: DNSHandle {
  /// Look-ups in flight. Clients that already have many queries waiting get half.
  private static var lookUpLimit: Int { 2048 }
  /// The memory for responses whose validation waits. Large ones get half.
  private static var waitingByteLimit: Int { 8 << 20 }
  private static var largeValidation: Int { 16 << 10 }
  /// The turns that validations which have yielded get before the loop reads its sockets again.
  private static var turnsAtOnce: Int { 2 }
  private static var pause: Interval { .microseconds(100) }
  private static var lookUpOptions: QueryOptions { [.dnssecOK, .checkingDisabled] }

  package private(set) var metrics = ValidationMetrics()
  private let inner: any DNSHandle
  private let wallTime: () -> Timestamp
  private let wake: (Instant) -> Void
  private let cache = KeyCache()
  private var anchors: [Route.ID: Anchors] = [:]
  private var timeServers = SuffixMap<Void>()
  private var timeout = Interval.zero
  private var bounds = TTLBounds()
  /// The validations that wait for each look-up in flight.
  private var lookUps: [LookUp: [Validation]] = [:]
  /// The validations that wait for a look-up or for a turn.
  private var waiting: [ObjectIdentifier: Validation] = [:]
  private var waitingBytes = 0
  private var queue: ArraySlice<Validation> = []
  /// No waiting validation times out before this.
  private var deadline: Instant?
  private var scratch = ByteBuffer()

  /// `wake` asks for `advance` to be called no later than the time that it gets.
  package init(
    wrapping inner: any DNSHandle, wallTime: @escaping () -> Timestamp,
    wake: @escaping (Instant) -> Void
  ) {
    self.inner = inner
    self.wallTime = wallTime
    self.wake = wake
  }

  /// The memory that validated keys take.
  package var cacheBytes: Int { cache.byteCount }

  /// Switches to new settings. A route's ID must change when its anchors do, since its keys stay.
  package func adopt(_ settings: Settings, routes: [Route], cacheSize: Int) {
    let earlier = exchange(&anchors, with: [:])
    timeout = settings.timeout
    bounds = settings.cache.bounds
    timeServers = SuffixMap()
    for domain in settings.dnssec.timeServers { timeServers.insert((), for: domain.name) }
    // A portal's resolvers lie on purpose.
    for route in routes where settings.dnssec.validates && !route.isLocalNetwork {
      anchors[route.id] = Anchors(settings.dnssec, within: route.domains)
    }
    cache.resize(to: cacheSize)
    guard earlier.keys.contains(where: { anchors[$0] == nil }) else { return }
    cache.removeAll { _, route in anchors[route] == nil }
    metrics.anchorFailure = nil
  }

  /// Forgets the keys of the zones at and below a name.
  package func flush(_ domain: Name) {
    let top = CompactName(domain)
    cache.removeAll { name, _ in name.isWithin(top) }
  }

  package func isDown(route: Route.ID) -> Bool { inner.isDown(route: route) }

  package func ask(
    _ question: @_addressable Question, options: QueryOptions, route: Route.ID, priority: Priority,
    at now: Instant, completion: @escaping (Response) -> Void
  ) throws(UpstreamError) {
    guard let anchors = anchors[route], question.canBeValidated,
      !options.contains(.checkingDisabled)
    else {
      return try inner.ask(question, options: options, route: route, priority: priority, at: now) {
        completion($0.withoutAuthenticData)
      }
    }
    let validation = Validation(
      question, options: options, priority: priority, deadline: now + timeout,
      trust: TrustChain(from: anchors, on: route, cache: cache),
      isForTimeServer: timeServers.closest(to: question.name) != nil, completion: completion)
    // RFC 6840 §5.9 sets CD. Where pinion has no say, the upstream's own validation should go on.
    let upstreamOptions = anchors.govern(question.name) ? Self.lookUpOptions : .dnssecOK
    try inner.ask(question, options: upstreamOptions, route: route, priority: priority, at: now) {
      [weak self] in self?.begin(validation, with: $0)
    }
  }

  /// Ends the validations that have timed out, and gives a turn to some that have yielded.
  package func advance(to now: Instant) {
    if let due = deadline, due <= now {
      for validation in waiting.values where validation.deadline <= now {
        end(validation, with: .unreachable(.timeout), at: now)
      }
      // Looking at every validation is cheap, but not a thousand times a second.
      deadline = waiting.values.map(\.deadline).min().map { max($0, now + .milliseconds(5)) }
    }
    var turns = 0
    while turns < Self.turnsAtOnce, let validation = queue.popFirst() {
      validation.isQueued = false
      if validation.check != nil { turns += 1 }
      resume(validation, at: now)
    }
    if queue.isEmpty { queue = [] } else { wake(now + Self.pause) }
    if let deadline { wake(deadline) }
  }

  // MARK: A validation's way

  private func begin(_ validation: Validation, with response: Response) {
    let now = response.time
    validation.upstream = response.upstream
    do throws(Interruption) {
      let signed = try Self.open(response, about: CompactName(validation.question.name))
      guard signed.code != .serverFailure else {
        return fail(validation, errors: signed.errors, isBogus: false, at: now)
      }
      validation.check = try ResponseCheck(signed, to: validation.question, trust: validation.trust)
    } catch {
      return end(validation, with: error, at: now)
    }
    resume(validation, at: now)
  }

  private func resume(_ validation: Validation, at now: Instant) {
    guard let check = validation.check, !validation.isQueued else { return }
    validation.trust.beginTurn(at: now, wallTime: wallTime())
    do {
      let validated = try validation.run(check)
      succeed(validation, with: validated, from: check.response, at: now)
    } catch {
      do throws(Interruption) { try suspend(validation, check, because: error, at: now) } catch {
        end(validation, with: error, at: now)
      }
    }
  }

  /// Sets a validation aside until it can go on. Throws if it cannot.
  private func suspend(
    _ validation: Validation, _ check: ResponseCheck, because interruption: Interruption,
    at now: Instant
  ) throws(Interruption) {
    switch interruption {
    case .bogus, .unreachable: throw interruption
    case .waiting: break
    case .yielding:
      validation.isQueued = true
      queue.append(validation)
      wake(now + Self.pause)
    }
    if waiting.updateValue(validation, forKey: ObjectIdentifier(validation)) == nil {
      try charge(validation, with: check.response.byteCount)
      deadline = min(deadline ?? .distantFuture, validation.deadline)
      wake(validation.deadline)
    }
    for lookUp in validation.trust.wanted where validation.asked.insert(lookUp).inserted {
      try validation.trust.context.budget.spendLookUp(in: lookUp.name)
      do { try join(lookUp, for: validation, at: now) } catch { throw .unreachable(error) }
    }
  }

  private func charge(_ validation: Validation, with bytes: Int) throws(Interruption) {
    validation.byteCount += bytes
    waitingBytes += bytes
    let isLarge = validation.byteCount > Self.largeValidation
    if waitingBytes > Self.waitingByteLimit / (isLarge ? 2 : 1) { throw .unreachable(.overloaded) }
  }

  private func succeed(
    _ validation: Validation, with validated: Validated, from response: SignedResponse,
    at now: Instant
  ) {
    // The upper bound wins, so not even `min_ttl` makes a record outlast its signature.
    var bounds = bounds
    bounds.maximum = min(bounds.maximum, validated.lifetime)
    let message = validation.message(of: validated, from: response)
    validation.isSecure = validated.isSecure
    if validated.isSecure { metrics.secure += 1 } else { metrics.insecure += 1 }
    finish(validation, with: answer(message, to: validation, bounds: bounds), at: now)
  }

  private func end(_ validation: Validation, with interruption: Interruption, at now: Instant) {
    switch interruption {
    case .bogus(let failure):
      metrics.bogus += 1
      fail(validation, errors: failure.errors, isBogus: failure.reason != .keysUnavailable, at: now)
    case .unreachable(let error): finish(validation, with: .failure(error), at: now)
    case .waiting, .yielding: finish(validation, with: .failure(.timeout), at: now)
    }
  }

  /// Ends with a SERVFAIL that has no records, whatever the upstream put in its own.
  private func fail(
    _ validation: Validation, errors: [(code: UInt16, text: String)], isBogus: Bool, at now: Instant
  ) {
    let message = ResponseWriter(to: validation.question, code: .serverFailure).finish(
      errors: errors)
    let result = answer(message, to: validation, bounds: bounds)
    finish(validation, with: result, isBogus: isBogus, at: now)
  }

  private func answer(_ message: [UInt8], to validation: Validation, bounds: TTLBounds) -> Result<
    Answer, UpstreamError
  > {
    let question = validation.question
    do {
      return .success(
        try Answer(reading: message.span, to: question, bounds: bounds, scratch: &scratch))
    } catch {
      return .failure(.malformed("\(error)"))
    }
  }

  private func finish(
    _ validation: Validation, with result: Result<Answer, UpstreamError>, isBogus: Bool = false,
    at now: Instant
  ) {
    guard let completion = validation.completion.take() else { return }
    noteAnchor(of: validation)
    waiting[ObjectIdentifier(validation)] = nil
    waitingBytes -= validation.byteCount
    // A look-up that is still in flight holds the validation, but need not hold its responses.
    validation.check = nil
    validation.trust.responses = [:]
    completion(Response(result: result, upstream: validation.upstream, time: now, isBogus: isBogus))
  }

  /// Keeps `anchorFailure` current. The keys of zones below an anchor are cached, so its own may not be
  /// checked again for hours after a passing failure, and a secure answer must end the alarm too.
  private func noteAnchor(of validation: Validation) {
    let trust = validation.trust
    if let failure = trust.anchorCheck?.failure {
      metrics.anchorFailure = failure
    } else if let zone = metrics.anchorFailure?.zone {
      let anchor = trust.anchors.anchor(for: CompactName(validation.question.name))
      let isProven = validation.isSecure && anchor?.zone == zone
      if isProven || trust.anchorCheck?.zone == zone { metrics.anchorFailure = nil }
    }
  }

  // MARK: Look-ups

  /// Validations that need the same look-up share one.
  private func join(_ lookUp: LookUp, for validation: Validation, at now: Instant)
    throws(UpstreamError)
  {
    if lookUps[lookUp] == nil {
      let limit = Self.lookUpLimit / (validation.priority == .bulk ? 2 : 1)
      guard lookUps.count < limit else { throw .overloaded }
      try inner.ask(
        Question(lookUp.name.name, lookUp.type), options: Self.lookUpOptions, route: lookUp.route,
        priority: validation.priority, at: now
      ) { [weak self] in self?.complete(lookUp, with: $0) }
    }
    lookUps[lookUp, default: []].append(validation)
  }

  private func complete(_ lookUp: LookUp, with response: Response) {
    let result = Result { () throws(Interruption) -> SignedResponse in
      let signed = try Self.open(response, about: lookUp.name)
      guard signed.code != .serverFailure else { throw .bogus(.keysUnavailable, in: lookUp.name) }
      return signed
    }
    // They share the response, so only the first is charged with it.
    var bytes = (try? result.get().byteCount) ?? 0
    for validation in lookUps.removeValue(forKey: lookUp) ?? [] where validation.check != nil {
      validation.trust.responses[lookUp] = result
      do { try charge(validation, with: bytes) } catch {
        end(validation, with: error, at: response.time)
      }
      bytes = 0
      resume(validation, at: response.time)
    }
  }

  private static func open(_ response: Response, about name: CompactName) throws(Interruption)
    -> SignedResponse
  {
    switch response.result {
    case .failure(let error): throw .unreachable(error)
    case .success(let answer):
      guard let signed = SignedResponse(answer) else { throw .bogus(.overBudget, in: name) }
      return signed
    }
  }
}

extension Question {
  /// Only class IN is signed, which class ANY includes. Signatures have none of their own.
  fileprivate var canBeValidated: Bool {
    (recordClass == Question.internetClass || recordClass == 255) && type != .rrsig
  }
}

extension Response {
  fileprivate var withoutAuthenticData: Response {
    guard case .success(var answer) = result else { return self }
    answer.clearAuthenticData()
    return Response(result: .success(answer), upstream: upstream, time: time)
  }
}
