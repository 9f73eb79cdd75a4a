import DNSWire
import Forwarding
import Platform
import Primitives
import Settings
import Trust
import Upstreams

/// One address of one upstream, tried step by step.
struct AddressCheck: Sendable {
  let endpoint: Endpoint
  let trial: TrialQuery
  /// What is wrong with the address, if anything.
  var problem: Diagnosis?

  /// Blocks. It asks what the proxy's own probes ask: something the upstream is there to answer.
  init(_ endpoint: Endpoint, of plan: UpstreamPlan, timeout: Interval) throws(Failure) {
    let domain = plan.settings.routedDomains.min { $0.count < $1.count }?.name ?? .root
    self.endpoint = endpoint
    trial = try TrialQuery(
      Question(domain, domain.isRoot ? .ns : .soa), to: plan, at: endpoint.host, timeout: timeout)
    problem = diagnose(plan.settings)
  }

  var suggestsPortal: Bool {
    if case .failure(let error) = trial.result { error.portalHint != nil } else { false }
  }

  private func diagnose(_ upstream: UpstreamSettings) -> Diagnosis? {
    let transport = upstream.transport
    let seen: String
    var isRefused = false
    switch trial.result {
    case .success(let reply):
      if reply.responseCode == .noError || reply.responseCode == .nameError { return nil }
      seen = (["answered \(reply.responseCode)"] + reply.extendedErrors.map(\.text))
        .joined(separator: ": ")
    case .failure(let error):
      if let reason = TrustFailure.Reason(rawValue: error.reason) {
        return Diagnosis(reason, error.message, over: transport)
      }
      if error.isFromProxy {
        return Diagnosis(.proxy, error.message, reason: error.reason, over: transport)
      }
      isRefused = error.reason == "connect"
      seen = error.isSilence ? "no reply" : error.message
    }
    let interface = upstream.networkMatch?.interface
    do { _ = try Socket.connecting(.datagram, to: endpoint, through: interface) } catch {
      return Diagnosis(.noRoute, error.description, over: transport)
    }
    if transport == .udp ? isRefused : trial.connect == nil {
      return Diagnosis(.blockedPort, seen, over: transport)
    }
    // A firewall may let a connection open, and drop it once it sees the server's name.
    guard transport.isEncrypted, trial.handshake == nil else {
      return Diagnosis(.noAnswer, seen, over: transport)
    }
    return Diagnosis(
      .blockedPort, "connected, but the TLS handshake did not finish: \(seen)", over: transport)
  }
}

extension UpstreamError {
  fileprivate var isFromProxy: Bool { reason.hasPrefix("proxy_") }
  fileprivate var isSilence: Bool { reason == "stalled" || reason == "timeout" }
}

extension AddressCheck {
  func json(at now: Timestamp) -> JSON {
    let report = trial.report
    let chain = report.map { ChainListing($0, at: now) }
    return [
      "address": endpoint.description, "ok": problem == nil,
      "connect_ms": trial.connect?.milliseconds,
      "handshake_ms": trial.handshake?.milliseconds, "query_ms": trial.query?.milliseconds,
      "protocol": report?.applicationProtocol, "tls_version": report?.version,
      "cipher": report?.cipher, "chain_verified": chain?.isVerified, "chain": chain,
      "pins": report?.pins?.word, "ocsp": report?.staple?.word, "ct_logs": report?.logCount,
      "days_to_expiry": chain?.daysLeft, "problem": problem,
    ]
  }

  /// The verdict and the times, on one line.
  var summary: String {
    let steps = [
      ("connect", trial.connect), ("handshake", trial.handshake),
      ("query", trial.query),
    ].compactMap { name, time in time.map { "\(name) \($0.milliseconds) ms" } }
    let verdict =
      problem.map { Style.bad.applied(to: "failed: \($0.title)") } ?? Style.good.applied(to: "ok")
    return "  \(endpoint)  \(verdict)"
      + (steps.isEmpty ? "" : "  (\(steps.joined(separator: ", ")))")
  }

  /// What was agreed and seen, and what to do. Empty if there is nothing to add to the summary.
  func details(pinned: [Pin], at now: Timestamp) -> [String] {
    var lines: [String] = []
    if let report = trial.report, !report.presented.isEmpty {
      let chain = ChainListing(report, at: now)
      let facts = [
        report.applicationProtocol, report.version, report.cipher,
        chain.isVerified ? nil : "chain NOT verified", report.pins.map { "pins: \($0.word)" },
        report.staple.map { "OCSP: \($0.word)" }, report.logCount.map { "CT logs: \($0)" },
      ]
      lines.append("    " + facts.compactMap { $0?.printable }.joined(separator: ", "))
      lines.append(chain.text(indent: 4, pinned: pinned))
    }
    guard let problem else { return lines }
    return lines + ["    Seen: \(problem.message.printable)", "    To do: \(problem.advice)"]
  }
}

extension Interval {
  /// To a tenth.
  fileprivate var milliseconds: Double { Double(wholeMicroseconds / 100) / 10 }
}

extension PinVerdict {
  fileprivate var word: String {
    switch self {
    case .unpinned: "none"
    case .expired: "expired"
    case .matched: "matched"
    case .mismatched: "mismatched"
    }
  }
}

extension Staple {
  fileprivate var word: String {
    switch self {
    case .notChecked: "off"
    case .absent: "absent"
    case .good: "good"
    }
  }
}
