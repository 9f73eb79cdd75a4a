import Platform
import Primitives
import Settings
import Trust
import Upstreams

/// One upstream, tried at each of its addresses.
struct UpstreamCheck: Sendable {
  let plan: UpstreamPlan
  /// A check for each address, so none if the bootstrap found none.
  private(set) var addresses: [AddressCheck]
  private(set) var warnings: [String]
  /// Whether the bootstrap failed as it would behind a sign-in page.
  private let lookUpSuggestsPortal: Bool

  /// Blocks.
  init(_ plan: UpstreamPlan, bootstrap: ForwardingPlan, timeout: Interval) throws(Failure) {
    self.plan = plan
    warnings = plan.trust?.warnings(at: Clock.wall) ?? []
    let targets = bootstrap.findEndpoints(of: plan, timeout: timeout)
    lookUpSuggestsPortal = targets.suggestsPortal
    addresses = try targets.endpoints.mapInParallel { address throws(Failure) in
      try AddressCheck(address, of: plan, timeout: timeout)
    }
    let isOnlyReported = addresses.contains { check in
      if case .mismatched = check.trial.report?.pins { check.problem == nil } else { false }
    }
    if isOnlyReported {
      warnings.append("its pins do not match, and only \"pin_mode: report\" lets it through.")
    }
  }

  private var upstream: UpstreamSettings { plan.settings }
  private var lookUpFailure: String? {
    guard addresses.isEmpty else { return nil }
    return "the bootstrap upstreams gave no address for \(plan.firstHop.host.withoutProfile)"
  }

  var isUsable: Bool { addresses.contains { $0.problem == nil } }

  fileprivate var suggestsPortal: Bool {
    lookUpSuggestsPortal || (!isUsable && addresses.contains(where: \.suggestsPortal))
  }

  func json(at now: Timestamp) -> JSON {
    [
      "name": upstream.name, "url": upstream.url.maskedOrigin, "proxy": plan.tunnel?.proxy.origin,
      "ok": isUsable, "error": lookUpFailure,
      "addresses": addresses.map { $0.json(at: now) }, "warnings": warnings,
    ]
  }

  func text(at now: Timestamp) -> String {
    let way = plan.tunnel.map { "  through \($0.proxy.origin)" } ?? ""
    var lines = [
      Style.heading.applied(to: "\(upstream.name.printable)  \(upstream.url.maskedOrigin)\(way)")
    ]
    if let lookUpFailure {
      lines.append("  \(Style.bad.applied(to: "failed")): \(lookUpFailure.printable)")
      lines.append("    To do: Check the host's name and \"bootstrap\", or give \"addresses\".")
    }
    // A provider's addresses nearly always agree, and then one copy of the details serves them all.
    let pinned = plan.trust.map { $0.policy.pins + $0.policy.leafPins } ?? []
    let details = addresses.map { $0.details(pinned: pinned, at: now) }
    for (index, shared) in details.enumerated() where !details[..<index].contains(shared) {
      lines += zip(addresses, details).filter { $0.1 == shared }.map(\.0.summary) + shared
    }
    lines += warnings.map { "  \(Style.warning.applied(to: "warning")): \($0)" }
    return lines.joined(separator: "\n")
  }
}

extension [UpstreamCheck] {
  /// Whether the encrypted upstreams all fail as they would behind a network's sign-in page.
  var suggestPortal: Bool {
    let encrypted = filter(\.plan.settings.transport.isEncrypted)
    return !encrypted.isEmpty
      && encrypted.allSatisfy { $0.suggestsPortal }
  }

  /// What to say if a network that lets nothing out directly may be the cause of a failure.
  func proxyAdvice(environment: [String: String]) -> String? {
    let hasDirectFailure = contains {
      !$0.isUsable && $0.plan.trust != nil && $0.plan.tunnel == nil
    }
    let names = ["https_proxy", "all_proxy", "http_proxy"].flatMap { [$0, $0.uppercased()] }
    // The value is not shown, since it may hold a password.
    guard hasDirectFailure, let name = names.first(where: { environment[$0]?.isEmpty == false })
    else { return nil }
    return
      "The variable \(name) is set, and pinion ignores it. If this network needs a proxy, set \"proxy\" in the configuration."
  }

  /// One server may let its certificate lapse, or move to another CA. When different servers do
  /// the same at once, the cause is nearer home.
  mutating func compareFailures() {
    reconsider(.expired, as: .wrongClock) { _ in true }
    reconsider(.pinMismatch, as: .intercepted) { $0.trial.report?.chain?.certificates.last?.pin }
  }

  private mutating func reconsider<Trait: Hashable>(
    _ reason: TrustFailure.Reason, as kind: Diagnosis.Kind, sharing trait: (AddressCheck) -> Trait
  ) {
    let reached = filter { !$0.withCertificates.isEmpty }
    let shown = reached.flatMap(\.withCertificates)
    // One provider's DoH and DoT may differ in name, but share their addresses.
    guard Set(reached.map(\.plan.settings.url.host)).count > 1,
      Set(reached.map { Set($0.addresses.map(\.endpoint.address)) }).count > 1,
      shown.allSatisfy({ $0.problem?.reason == reason.rawValue }), Set(shown.map(trait)).count == 1
    else { return }
    for index in indices { self[index].reclassify(reason, as: kind) }
  }
}

extension UpstreamCheck {
  fileprivate var withCertificates: [AddressCheck] {
    addresses.filter { $0.trial.report?.presented.isEmpty == false }
  }

  fileprivate mutating func reclassify(_ reason: TrustFailure.Reason, as kind: Diagnosis.Kind) {
    for index in addresses.indices where addresses[index].problem?.reason == reason.rawValue {
      addresses[index].problem?.kind = kind
    }
  }
}
