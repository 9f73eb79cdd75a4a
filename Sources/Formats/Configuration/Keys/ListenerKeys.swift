import Primitives
import Settings
import Trust

extension KeyTable {
  var accessList: Format<AccessList> {
    // Nil stands for the word "private".
    let entries = Format<IPNetwork?>.scalar(
      "\"private\" or a network, such as 192.168.1.0/24",
      write: { .string($0?.description ?? "private") },
      parse: { $0.lowercased() == "private" ? .some(nil) : IPNetwork($0).map { $0 } }
    ).words(atMost: ListLimits.clients, remedy: "Join them into larger networks.")
    let read = { (node: Node) throws(Failure) -> AccessList in
      let given = try entries.read(node)
      guard !given.isEmpty else {
        throw node.failure("this would refuse every client. Give \"private\" or a network.")
      }
      return AccessList(allowsPrivate: given.contains(nil), networks: given.compactMap(\.self))
    }
    return Format(
      read: read, write: { entries.write(($0.allowsPrivate ? [nil] : []) + $0.networks) },
      schema: entries.schema, readsNull: true)
  }

  var encrypted: Format<EncryptedSettings> {
    let keys: [Key<EncryptedSettings>] = [
      Key("name", \.name.unlessEmpty, Format.hostName.optional, "The name in the certificate"),
      Key("certificate", \.tls.certificate.unlessEmpty, file.optional, "A PEM chain, leaf first"),
      Key("key", \.tls.key.unlessEmpty, file.optional, "The certificate's PEM key"),
      Key("dot", \.dot, .endpoints(defaultPort: 853), "Addresses for DNS over TLS"),
      Key(
        "doh", \.doh, .endpoints(defaultPort: 443), "Addresses for DNS over HTTPS, at /dns-query"),
      Key(
        "doh_plain", \.dohPlain, .endpoints(defaultPort: 8053),
        "Addresses for DoH without TLS, behind a reverse proxy"),
      Key(
        "trusted_proxies", \.trustedProxies, proxies,
        "Reverse proxies whose X-Forwarded-For names the client"),
      Key(
        "client_ca_file", \.tls.clientCAFile, file.optional,
        "Demand client certificates from this CA"),
      Key(
        "allow_clients", \.allowClients, accessList.optional,
        "Replaces allow_clients for these listeners"),
      Key(
        "known_devices_only", \.knownDevicesOnly, .boolean,
        "Clients outside the top-level allow_clients must name a device"),
    ]
    var format = Format.mapping(EncryptedSettings(), keys)
    let requirements = [["name", "certificate", "key"], ["doh_plain"]]
    format.schema = format.schema.adding(["anyOf": requirements.map { ["required": $0] as JSON }])
    return format.validated.then { encrypted, node throws(Failure) in
      if encrypted.speaksTLS { try check(encrypted.tls, at: node) }
    }
  }

  var proxies: Format<[IPNetwork]> {
    Format<IPNetwork>.scalar("an address or a network, such as 127.0.0.1") { IPNetwork($0) }
      .words(atMost: ListLimits.details)
  }

  func check(_ tls: ServerTLSSettings, at node: Node) throws(Failure) {
    guard checksFiles else { return }
    _ = try node.locating { () throws(Failure) in try TLSServer(tls, protocols: []) }
  }
}

extension String {
  /// The text as the value of a key that may be left out.
  fileprivate var unlessEmpty: String? {
    get { isEmpty ? nil : self }
    set { self = newValue ?? "" }
  }
}
