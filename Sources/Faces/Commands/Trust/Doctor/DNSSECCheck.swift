import DNSSEC
import DNSWire
import Forwarding
import Platform
import Primitives
import Settings
import Upstreams

/// Whether one upstream's answers can be validated, tried on the zone of a trust anchor.
struct DNSSECCheck: JSONConvertible, Sendable {
  /// The raw value is `kind` in the JSON.
  enum Kind: String, Sendable {
    case wrongClock = "wrong_clock"
    case stripped = "signatures_stripped"
    case wrongAnchor = "wrong_anchor"
    case forged
    case noAnswer = "no_answer"
  }

  private let upstream: String
  private let zone: CompactName
  private var problem: (kind: Kind, message: String)?

  /// Blocks. Fails if the upstream does not work at all, or no anchor applies to its answers.
  init?(_ check: UpstreamCheck, settings: DNSSECSettings, timeout: Interval) throws(Failure) {
    let anchors = settings.anchors(within: check.plan.settings.routedDomains)
    let zones = anchors.map(\.zone).filter { !settings.insecureDomains.contains($0) }
    guard settings.validates, let zone = zones.min(by: { $0.count < $1.count }),
      let address = check.addresses.first(where: { $0.problem == nil })
    else { return nil }
    upstream = check.plan.settings.name
    self.zone = zone
    let trial = try TrialQuery(
      Question(zone.name, .soa), to: check.plan, at: address.endpoint.host, timeout: timeout,
      dnssec: settings)
    problem = Self.diagnose(trial)
  }

  var isFine: Bool { problem == nil }

  var json: JSON {
    let details = problem.map { problem -> JSON in
      ["kind": problem.kind.rawValue, "message": problem.message, "advice": problem.kind.advice]
    }
    return ["upstream": upstream, "zone": zone.description, "ok": isFine, "problem": details]
  }

  var text: String {
    let heading = Style.heading.applied(to: "DNSSEC through \(upstream.printable)")
    guard let problem else {
      let name = zone.isRoot ? "the root zone" : zone.description
      return "\(heading)\n  \(Style.good.applied(to: "ok")): the signatures of \(name) hold."
    }
    return [
      heading, "  " + Style.bad.applied(to: "failed: \(problem.kind.title)"),
      "    Seen: \(problem.message.printable)", "    To do: \(problem.kind.advice)",
    ].joined(separator: "\n")
  }

  private static func diagnose(_ trial: TrialQuery) -> (Kind, String)? {
    let reply: Message
    switch trial.result {
    case .failure(let error): return (.noAnswer, error.message)
    case .success(let message): reply = message
    }
    if reply.header.flags.contains(.authenticData) { return nil }
    let error = reply.extendedErrors.first
    let seen = error?.text ?? "answered \(reply.responseCode)"
    switch error.flatMap({ ExtendedError.Code(rawValue: $0.code) }) {
    case .signatureExpired, .signatureNotYetValid: return (.wrongClock, seen)
    case .rrsigsMissing, .nsecMissing: return (.stripped, seen)
    case .dnssecBogus: return (.forged, seen)
    case .dnskeyMissing where trial.anchorFailure?.reason == .missingKeys: return (.stripped, seen)
    case .dnskeyMissing where trial.anchorFailure?.reason == .noTrustedKey:
      return (.wrongAnchor, seen)
    default: return (.noAnswer, seen)
    }
  }
}

extension DNSSECCheck.Kind {
  fileprivate var title: String {
    switch self {
    case .wrongClock: "this host's clock is probably wrong"
    case .stripped: "the upstream strips DNSSEC records"
    case .wrongAnchor: "the zone's keys are not the trusted ones"
    case .forged: "the answer is forged or damaged"
    case .noAnswer: "no usable answer"
    }
  }

  fileprivate var advice: String {
    switch self {
    case .wrongClock:
      "The signatures are genuine, but not for \(Clock.wall.date), which this host takes for today. "
        + "Set the time. If it is right, the upstream serves old data, so use another."
    case .stripped:
      "Many routers do this. Use an upstream that passes signatures on, or give this one "
        + "match_domains, or set dnssec.validate to false."
    case .wrongAnchor:
      "If other upstreams pass, this one forges keys, so stop using it. If all fail, the anchor is "
        + "out of date: correct dnssec.trust_anchors, or update the package dns-root-data."
    case .forged: "Stop using this upstream, or this network if the upstream is clear text."
    case .noAnswer: "Check that the upstream answers questions for DNSKEY records."
    }
  }
}
