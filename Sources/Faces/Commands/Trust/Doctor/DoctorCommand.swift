import Control
import PinUpdates
import Platform
import Primitives
import Settings
import Upstreams

extension Command {
  static let doctor = Command(
    name: "doctor", summary: "Test every upstream step by step, and this host's resolver set-up",
    details: """
      Connects to each address of each upstream, shakes hands under the upstream's policy and sends \
      one query. Shows how long each step took, what was agreed and, for a failure, the likely \
      cause and the remedy. It needs no running proxy. An upstream that is for another network is \
      listed, and not tested. With dnssec.validate, it also checks each upstream's signatures. With \
      shared_state, it signs in to the store, reads it and writes to it.

      Exits 1 if some upstream has no address that works, or if one of those checks fails.
      """,
    options: Option.settings + [.json], run: examine)

  private static func examine(_ invocation: Invocation) throws(Failure) -> Int32 {
    let settings = try invocation.settings(checkingFiles: true).onCurrentNetwork
    let bundle = settings.pinUpdates?.currentBundle(stateFolder: settings.stateFolder)
    let plan = try ForwardingPlan(settings).applying(bundle)
    let bootstrap = ForwardingPlan(plan.bootstrap)
    var checks = try plan.upstreams.filter(\.settings.isInForce).mapInParallel {
      upstream throws(Failure) in
      try UpstreamCheck(upstream, bootstrap: bootstrap, timeout: settings.timeout)
    }
    checks.compareFailures()
    let dnssec = settings.dnssec.withSystemAnchors
    let validations = try checks.mapInParallel { check throws(Failure) in
      try DNSSECCheck(check, settings: dnssec, timeout: settings.timeout)
    }.compactMap { $0 }
    let skipped = settings.upstreams.filter { !$0.isInForce }.map(SkippedUpstream.init)
    let survey = ResolverSurvey(listeners: settings.listen)
    let store = try settings.sharedState.map { shared throws(Failure) in
      try StoreCheck(shared, in: settings, through: plan)
    }
    let now = Clock.wall
    let failing = checks.count { !$0.isUsable } + validations.count { !$0.isFine }
    let isWell = failing == 0 && store?.isUsable != false
    let advice = [
      checks.suggestPortal ? Problem.portalAdvice : nil,
      checks.proxyAdvice(environment: Environment.all),
    ].compactMap { $0 }
    let json: JSON = [
      "ok": isWell, "time": now, "upstreams": checks.map { $0.json(at: now) },
      "not_in_force": skipped, "dnssec": validations, "shared_state": store,
      "resolver": survey, "portal_suspected": checks.suggestPortal, "advice": advice,
    ]
    invocation.report(json) {
      let verdict = "Upstreams that work: \(checks.count - failing) of \(checks.count)."
      let sharing = store?.isUsable == false ? " The store of shared_state does not." : ""
      let ending = (isWell ? Style.good : .bad).applied(to: verdict + sharing)
      let upstreams =
        checks.map { $0.text(at: now) } + skipped.map(\.text) + validations.map(\.text)
      let others = [store?.text, survey.text].compactMap { $0 }
      return (upstreams + others + advice + [ending]).joined(separator: "\n\n")
    }
    return isWell ? 0 : 1
  }
}

/// An upstream that is not in force. Testing it would send its names to the wrong network.
private struct SkippedUpstream: JSONConvertible {
  let upstream: UpstreamSettings

  var json: JSON {
    ["name": upstream.name, "url": upstream.url.maskedOrigin, "reason": upstream.conditionsReason]
  }

  var text: String {
    let heading = Style.heading.applied(
      to: "\(upstream.name.printable)  \(upstream.url.maskedOrigin)")
    return "\(heading)\n  not in force, so not tested: \(upstream.conditionsReason ?? "")."
  }
}

extension ResolverSurvey {
  init(listeners: [Endpoint]) {
    self.init(
      listeners: listeners, text: { (try? Files.readText($0, limit: 1 << 20)) ?? "" },
      names: Files.names(in:),
      isOwn: \.isOnThisHost)
  }

  fileprivate var text: String {
    let lines = warnings.map { "  \(Style.warning.applied(to: "warning")): \($0)" }
    let fine = "  \(Style.good.applied(to: "ok")): its resolver settings send queries to pinion."
    return ([Style.heading.applied(to: "This host")] + (lines.isEmpty ? [fine] : lines))
      .joined(separator: "\n")
  }
}
