import Primitives
import Settings

extension KeyTable {
  var admin: Format<AdminSettings> {
    let keys: [Key<AdminSettings>] = [
      Key("listen", \.listen, adminAddresses, "Its addresses; \"\" turns it off"),
      Key("editing", \.allowsEditing, .boolean, "Let the dashboard and the API change settings"),
      Key("token_file", \.tokenFile, path.optional, "The API's token; admin.token in state_dir"),
      Key("read_token_file", \.readTokenFile, file.optional, "A token that can only read"),
      Key("certificate", \.certificate, file.optional, "A PEM chain, to speak HTTPS"),
      Key("key", \.key, file.optional, "The certificate's PEM key"),
      Key(
        "hosts", \.hosts, Format.hostName.words(atMost: ListLimits.details),
        "Host names that browsers may use"),
      Key(
        "trusted_proxies", \.trustedProxies, proxies,
        "Reverse proxies whose X-Forwarded-For and X-Forwarded-Proto count"),
    ]
    return Format.mapping(AdminSettings(), keys).validated.then { admin, node throws(Failure) in
      if let tls = admin.tls { try check(tls, at: node) }
    }
  }

  /// One address is written as text, and none as "".
  private var adminAddresses: Format<[Endpoint]> {
    let list = Format<Endpoint>.endpoint(defaultPort: AdminSettings.defaultPort)
      .words(atMost: ListLimits.listeners)
    let read = { (node: Node) throws(Failure) -> [Endpoint] in
      let only = node.items.count == 1 ? node.items.first?.text : nil
      let isOff = only.map { $0.isEmpty || $0.meansOff } == true
      return isOff ? [] : try list.read(node).withoutRepeats
    }
    return Format(
      read: read, write: { $0.count > 1 ? list.write($0) : .string($0.first?.description ?? "") },
      schema: list.schema, readsNull: true)
  }
}
