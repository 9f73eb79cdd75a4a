import Configuration
import OpenSSL
import Platform
import Primitives
import Settings
import Trust
import Upstreams

extension Command {
  static let pins = Command(
    name: "pins", summary: "Show a server's verified chain, and the pins to configure",
    details: """
      Makes a TLS or QUIC connection, validates the chain and the host name, and prints each key's pin \
      and a block to paste into the configuration. It sends no query, and uses the configuration's proxy.

      The pins are only as good as this connection: take them on a network that you trust.
      """,
    arguments: [Argument("URL", "An https://, tls://, quic:// or h3:// URL, or a preset")],
    options: [
      Option("address", value: "IP", "Connect here, instead of looking the host up", repeats: true),
      Option("ca-file", value: "FILE", "Trust these roots, not the system's", completion: .files),
      .json,
    ],
    subcommands: [.keygen, .sign], run: PinSurvey.run)
}

private enum PinSurvey {
  private static let shortestTimeout = Interval.seconds(5)

  static func run(_ invocation: Invocation) throws(Failure) -> Int32 {
    let upstream = try target(of: invocation)
    let settings = try settings(of: invocation, toReach: upstream)
    if upstream.needsBootstrap, settings.mustStayOnInterface(upstream.url.host) {
      throw invocation.misuse(
        "looking \(upstream.url.host) up would send that name outside its VPN. Give --address.")
    }
    let plan = try UpstreamPlan(upstream, through: proxy(for: upstream, in: settings))
    let (endpoint, report) = try shakeHands(
      with: plan, at: addresses(of: plan, in: settings),
      timeout: max(settings.timeout, shortestTimeout))
    let listing = ChainListing(report, at: Clock.wall)
    let advice = report.chain.map { PinAdvice(for: upstream, chain: $0) }
    let json: JSON = [
      "url": upstream.url.description, "address": plan.tunnel?.authority ?? endpoint.description,
      "proxy": plan.tunnel?.proxy.origin, "verified": listing.isVerified, "chain": listing,
      "recommended_pins": advice?.pins,
      "yaml": advice?.yaml, "error": report.failure?.message,
    ]
    invocation.report(json) {
      let title = advice == nil ? "Chain as sent, NOT verified," : "Verified chain"
      let way = plan.tunnel.map { "through \($0.proxy.origin)" } ?? "at \(endpoint)"
      let heading = Style.heading.applied(to: "\(title) of \(upstream.url.host) \(way)")
      return [heading + "\n" + listing.text(indent: 2), advice?.yaml].compactMap { $0 }
        .joined(separator: "\n\n")
    }
    guard let failure = report.failure else { return 0 }
    // The chain stands even if the server then asks for a client certificate.
    guard failure.reason == .clientCertificateMissing else { throw Failure(failure.message) }
    Terminal.printError("note: \(failure.message)")
    return 0
  }

  /// The server to ask, without any pins that a preset brings.
  private static func target(of invocation: Invocation) throws(Failure) -> UpstreamSettings {
    var upstream = try UpstreamSettings(presetOrURL: try invocation.required("URL"))
    guard upstream.transport.isEncrypted else {
      throw invocation.misuse("\(upstream.url.origin) is clear text, and so has no certificate.")
    }
    let given = try invocation.values("address").map { text throws(Failure) in
      guard let address = ZonedAddress(text) else {
        throw .usage("--address: \(text.quoted) is not an IP address.")
      }
      return address
    }
    if !given.isEmpty { upstream.addresses = given }
    upstream.trust = TrustPolicy()
    upstream.trust.caFile = invocation.value("ca-file").map { Files.join(Files.workingFolder, $0) }
    return upstream
  }

  /// Someone may need this command to mend the very file that does not load. If that may name a
  /// proxy, a direct connection is no stand-in.
  private static func settings(of invocation: Invocation, toReach upstream: UpstreamSettings)
    throws(Failure) -> Settings
  {
    do { return try invocation.settings() } catch {
      guard !upstream.needsBootstrap, !invocation.settingsSource.mayNameProxy else { throw error }
      return Settings()
    }
  }

  /// The proxy of the configured upstream at that host, or else the general one.
  private static func proxy(for upstream: UpstreamSettings, in settings: Settings) -> ProxyServer? {
    let configured = settings.upstreams.first {
      $0.transport.isEncrypted && $0.url.host == upstream.url.host
    }
    return settings.proxy(for: configured ?? upstream)
  }

  /// Through the configuration's bootstrap upstreams, never the system's resolver.
  private static func addresses(of plan: UpstreamPlan, in settings: Settings) throws(Failure)
    -> [Endpoint]
  {
    guard plan.knownEndpoints.isEmpty else { return plan.knownEndpoints }
    let found = try ForwardingPlan(bootstrapOf: settings).findEndpoints(
      of: plan, timeout: settings.timeout
    ).endpoints
    guard found.isEmpty else { return found }
    let remedy =
      plan.tunnel == nil ? "Check the name, or give --address." : "Give the proxy's address."
    throw Failure("the bootstrap upstreams gave no address for \(plan.firstHop.host). \(remedy)")
  }

  /// With the first address that shows a certificate.
  private static func shakeHands(
    with plan: UpstreamPlan, at addresses: [Endpoint], timeout: Interval
  ) throws(Failure)
    -> (Endpoint, HandshakeReport)
  {
    let upstream = plan.settings
    let trust = try TrustContext(host: upstream.url.host, policy: upstream.trust)
    var problems: [String] = []
    for endpoint in addresses {
      let verifier = Verifier(trust)
      var report: HandshakeReport?
      verifier.onHandshake = { report = $0 }
      do {
        try shakeHands(with: plan, at: endpoint, under: verifier, by: Clock.now + timeout)
      } catch {
        problems.append("\(endpoint): \(error)")
      }
      if let report, !report.presented.isEmpty { return (endpoint, report) }
    }
    throw Failure("no certificate from \(upstream.url.host): \(problems.joined(separator: "; "))")
  }

  private static func shakeHands(
    with plan: UpstreamPlan, at endpoint: Endpoint, under verifier: Verifier, by deadline: Instant
  ) throws {
    let transport = plan.settings.transport
    guard !transport.usesQUIC else {
      return try verifier.shakeHandsOverQUIC(with: plan.settings, at: endpoint, by: deadline)
    }
    let socket =
      try plan.tunnel?.open(at: endpoint, by: deadline)
      ?? Socket.connected(to: endpoint, by: deadline)
    let stream = try verifier.stream(
      over: socket, protocols: transport == .tls ? ["dot"] : ["h2", "http/1.1"])
    try stream.establish(by: deadline)
    stream.shutDown()
  }
}
