import Primitives
import Settings

struct Stubby: DocumentImporter {
  static let peer = "stubby"
  static let fileName = "stubby.yml"
  static let syntax = Syntax.yaml

  private static let quiet = """
    resolution_type=GETDNS_RESOLUTION_STUB tls_query_padding_blocksize edns_client_subnet_private
    idle_timeout appdata_dir log_level tls_connection_retries tls_backoff_time
    limit_outstanding_queries trust_anchors_backoff_time
    """

  let config: PeerValue
  let files: PeerFiles

  static func recognizes(_ config: PeerValue) -> Bool {
    config["upstream_recursive_servers"].exists
  }

  func run(_ builder: SettingsBuilder) {
    builder.listen(on: config["listen_addresses"].texts.map(Self.endpoint))
    builder.settings.strategy = config["round_robin_upstreams"].flag == false ? .ordered : .spread
    builder.setTimeout(config["timeout"].duration(unit: "ms"))
    addServers(to: builder)
    addValidation(to: builder)
    if let path = config["tls_ca_file"].text {
      builder.comment("For each upstream, ca_file: \(path)")
      builder.omit("tls_ca_file", "give each upstream \"ca_file\", as the comment at the end says.")
    }
    builder.omitUnread(in: config, quiet: Self.quiet)
  }

  private func addValidation(to builder: SettingsBuilder) {
    let keys = ["dnssec", "dnssec_return_status", "dnssec_return_only_secure"]
    let switchedOn = keys.filter { config[$0].text == "GETDNS_EXTENSION_TRUE" }
    let anchorFiles = config["dnssec_trust_anchors"].texts
    guard !switchedOn.isEmpty else { return }
    builder.settings.dnssec.validates = true
    if switchedOn.contains("dnssec_return_only_secure") {
      builder.omit(
        "dnssec_return_only_secure", "pinion also answers for zones that are not signed.")
    }
    builder.addTrustAnchors(anchorFiles.compactMap { builder.text(of: $0, in: files) })
    builder.dropUsualAnchors()
  }

  private func addServers(to builder: SettingsBuilder) {
    let transports = config["dns_transport_list"].texts
    let usesTLS = transports.isEmpty || transports.contains("GETDNS_TRANSPORT_TLS")
    let strictness = ["getdns_authentication_required": true, "getdns_authentication_none": false]
    let isStrict = builder.choice(config["tls_authentication"], strictness) ?? false
    if usesTLS, !isStrict {
      builder.note(
        .changed,
        "stubby went on when it could not verify a server, and pinion does not. Run \"pinion doctor\"."
      )
    }
    let clear = transports.first == "GETDNS_TRANSPORT_TCP" ? "tcp" : "udp"
    var servers: [UpstreamSettings] = []
    for entry in config["upstream_recursive_servers"].items {
      guard var server = server(entry, scheme: usesTLS ? "tls" : clear, builder) else { continue }
      // stubby has an entry for each address of a server.
      if let same = servers.firstIndex(where: { $0.url == server.url && $0.trust == server.trust })
      {
        server.addresses.removeAll(where: servers[same].addresses.contains)
        servers[same].addresses += server.addresses
      } else {
        servers.append(server)
      }
    }
    for server in servers { builder.addUpstream(server) }
  }

  private func server(_ entry: PeerValue, scheme: String, _ builder: SettingsBuilder)
    -> UpstreamSettings?
  {
    let written = entry["address_data"].text ?? ""
    guard let address = ZonedAddress(written) else {
      builder.omit("the upstream \(written.quoted)", "its address_data is not an address.")
      return nil
    }
    let port = entry[scheme == "tls" ? "tls_port" : "port"].text.map { ":" + $0 } ?? ""
    guard scheme == "tls" else {
      return builder.upstream("\(scheme)://\(address.bracketed)\(port)")
    }
    let pinset = entry["tls_pubkey_pinset"].items
    let pins = pinset.compactMap { try? Pin($0["value"].text ?? "") }
    if pins.count < pinset.count {
      builder.omit("a pin of \(address)", "it is not a SHA-256 digest in base64.")
      // Without any of its pins, the server would be trusted more than it was.
      if pins.isEmpty { return nil }
    }
    let host = entry["tls_auth_name"].text ?? address.bracketed
    if !pins.isEmpty {
      builder.note(
        .changed,
        "for stubby, a pin was enough. pinion also needs a trusted certificate with the server's "
          + "name. Run \"pinion doctor\", and give a self-signed one as that upstream's \"ca_file\"."
      )
    }
    var server = builder.upstream("tls://\(host)\(port)", addresses: [address], pins: pins)
    let needsTLS13 = ["getdns_tls1_2": false, "getdns_tls1_3": true]
    let own = builder.choice(entry["tls_min_version"], needsTLS13)
    if own ?? builder.choice(config["tls_min_version"], needsTLS13) == true {
      server?.trust.minimumVersion = .tls13
    }
    return server
  }

  /// stubby writes `ADDRESS[@PORT]`.
  private static func endpoint(_ text: String) -> String {
    let parts = text.fields("@")
    guard parts.count == 2, let address = ZonedAddress(parts[0]) else { return text }
    return "\(address.bracketed):\(parts[1])"
  }
}
