import Primitives
import Settings
import Trust

/// The likely cause of one address's failure, and what to do about it.
struct Diagnosis: JSONConvertible, Sendable {
  /// The raw value is `kind` in the JSON.
  enum Kind: String, Sendable {
    case noRoute = "no_route"
    case blockedPort = "blocked_port"
    case proxy
    case intercepted
    case wrongClock = "wrong_clock"
    case changedKey = "changed_key"
    case clientCertificate = "client_certificate"
    case clientKey = "client_key"
    case untrustedServer = "untrusted_server"
    case noAnswer = "no_answer"
  }

  var kind: Kind
  /// What was seen.
  let message: String
  /// The `reason` under which pinion counts it, for a failure of trust or of a proxy.
  let reason: String?
  private let transport: UpstreamSettings.Transport

  init(
    _ kind: Kind, _ message: String, reason: String? = nil,
    over transport: UpstreamSettings.Transport
  ) {
    self.transport = transport
    self.kind = kind
    self.message = message
    self.reason = reason
  }

  init(_ reason: TrustFailure.Reason, _ message: String, over transport: UpstreamSettings.Transport)
  {
    self.transport = transport
    self.reason = reason.rawValue
    let referral = TrustFailure.referral
    self.message = String(message.dropLast(message.hasSuffix(referral) ? referral.count : 0))
    kind =
      switch reason {
      case .unknownIssuer, .wrongHost, .notTLS: .intercepted
      case .notYetValid: .wrongClock
      case .pinMismatch: .changedKey
      case .clientCertificateMissing, .clientCertificateRefused: .clientCertificate
      case .clientKey: .clientKey
      case .expired, .wrongPurpose, .weakCertificate, .invalidCertificate, .revoked, .stapleMissing,
        .stapleInvalid, .stapleStale, .transparency, .protocolVersion, .noSharedCipher, .handshake:
        .untrustedServer
      }
  }

  var json: JSON {
    ["kind": kind.rawValue, "reason": reason, "message": message, "advice": advice]
  }

  var title: String {
    switch kind {
    case .noRoute: "no route"
    case .blockedPort: "the port is blocked or closed"
    case .proxy: "no tunnel through the proxy"
    case .intercepted: "something else is answering"
    case .wrongClock: "this host's clock is probably wrong"
    case .changedKey: "the server's key is not a pinned one"
    case .clientCertificate: "the server wants a client certificate that it knows"
    case .clientKey: "the token did not sign"
    case .untrustedServer: "the server does not meet the policy"
    case .noAnswer: "no usable answer"
    }
  }

  var advice: String {
    switch kind {
    case .noRoute:
      "This host is offline, or its network lacks this version of IP. That does no harm while "
        + "another address works."
    case .blockedPort: "Check the address, the port and any firewall. " + adviceOnBlockedPort
    case .proxy:
      "Mend the proxy or its settings. With proxy: \"\", an upstream is reached directly."
    case .intercepted:
      "If this network has a sign-in page, open it; \"pinion portal 5m\" lets it load. If it "
        + "inspects TLS, use another network or a VPN. If the server is yours, check "
        + (reason == TrustFailure.Reason.notTLS.rawValue
          ? "that it speaks TLS on this port." : "url, addresses and ca_file.")
    case .wrongClock:
      "Set the time. If NTP cannot resolve its servers meanwhile, add a udp:// upstream with "
        + "match_domains: [pool.ntp.org]."
    case .changedKey:
      "Run \"pinion pins URL\" on a second network. If it shows the same chain, confirm the change "
        + "with the provider and add the pin. If not, this network intercepts you."
    case .clientCertificate: "Get one from the server's operator, and name it in client_identity."
    case .clientKey: "Check the token that client_identity names, and its driver."
    case .untrustedServer: "Tell the server's operator, and use another upstream meanwhile."
    case .noAnswer: adviceOnNoAnswer + ", and that the server admits this client and is healthy."
    }
  }

  private var adviceOnBlockedPort: String {
    switch transport {
    case .tls: "Networks that block DoT usually let an https:// upstream through."
    case .quic, .h3:
      "QUIC needs UDP, which many networks and firewalls drop. Allow UDP to this port, and check "
        + "that the server offers QUIC; or add a tls:// or https:// upstream, which uses TCP."
    case .https:
      "If this network has a sign-in page, \"pinion portal 5m\" lets it load. If it blocks this "
        + "provider, try another."
    case .udp: "The server must listen on this address, over UDP."
    case .tcp: "Some routers answer only over UDP; if this is one, use udp://."
    }
  }

  private var adviceOnNoAnswer: String {
    switch transport {
    case .https, .h3: "Check the URL's path"
    case .quic: "Check that this port is for DNS over QUIC"
    case .tls: "Check that this port is for DNS over TLS"
    case .udp: "Check that this port is for plain DNS, that no firewall drops UDP"
    case .tcp: "Check that this port is for plain DNS"
    }
  }
}
