import DNSWire
import Forwarding
import Primitives

/// One upstream answer on its way to a verdict.
final class Validation {
  /// The TTL of what was validated without its signatures' times.
  private static var timelessTTL: UInt32 { 10 }

  let question: Question
  /// The client's options, which decide whether it gets the signatures.
  let options: QueryOptions
  let priority: Priority
  let deadline: Instant
  let trust: TrustChain
  /// Whether the name is a time server's, and so must resolve while the clock is wrong.
  let isForTimeServer: Bool
  /// Who gets the verdict. It is nil once the validation has ended.
  var completion: ((Response) -> Void)?
  /// The index of the upstream that answered.
  var upstream: Int?
  /// The look-ups that it has joined.
  var asked: Set<LookUp> = []
  /// The memory that it is charged with while it waits.
  var byteCount = 0
  /// Whether it waits for its next turn.
  var isQueued = false
  /// The check of the upstream's answer, from its arrival until the validation ends.
  var check: ResponseCheck?
  /// Whether it has ended with a secure answer.
  var isSecure = false

  init(
    _ question: Question, options: QueryOptions, priority: Priority, deadline: Instant,
    trust: TrustChain, isForTimeServer: Bool, completion: @escaping (Response) -> Void
  ) {
    self.question = question
    self.options = options
    self.priority = priority
    self.deadline = deadline
    self.trust = trust
    self.isForTimeServer = isForTimeServer
    self.completion = completion
  }

  func run(_ check: ResponseCheck) throws(Interruption) -> Validated {
    do {
      var validated = try check.run()
      if trust.context.ignoresTime {
        validated.isSecure = false
        validated.lifetime = min(validated.lifetime, Self.timelessTTL)
      }
      return validated
    } catch {
      guard case .bogus(let failure) = error else { throw error }
      guard failure.isAboutTime, isForTimeServer, !trust.context.ignoresTime else {
        throw .bogus(check.response.blamingFilter(for: failure))
      }
      trust.ignoreTime()
      return try run(check)
    }
  }

  /// The response that is cached and served. DNSSEC's own records are only for a client that set DO,
  /// or asked for their type (RFC 4035 §3.2.1).
  func message(of validated: Validated, from response: SignedResponse) -> [UInt8] {
    var flags = response.flags.intersection(.truncated)
    if validated.isSecure { flags.formUnion(.authenticData) }
    var writer = ResponseWriter(to: question, code: response.code, flags: flags)
    for var set in validated.answers + validated.authorities {
      if !options.contains(.dnssecOK) {
        let isAsked = set.section == .answer && set.type == question.type
        if set.type == .nsec || set.type == .nsec3, !isAsked { continue }
        set.signatures = []
      }
      writer.add(set)
    }
    return writer.finish(errors: response.errors)
  }
}
