import OpenSSL
import Primitives
import PropertyLists
import Settings
import Trust

/// A `.mobileconfig` that points an Apple device at this proxy.
package struct AppleProfile: Sendable {
  package static let mediaType = "application/x-apple-aspen-config"
  static let dnsPayloadType = "com.apple.dnsSettings.managed"
  static let rootPayloadType = "com.apple.security.root"

  package let content: [UInt8]
  package let fileName: String
  /// What the user must still do for it to work.
  package let warnings: [String]

  package init(_ listeners: EncryptedSettings?, _ options: ProfileOptions) throws(Failure) {
    guard let listeners else {
      throw .usage(
        "there is no DoH or DoT listener for a profile to name. Configure \"encrypted\".")
    }
    // A profile replaces an installed one with the same identifier, so only the name goes into it.
    let identifier = listeners.name.fields(".").reversed().joined(separator: ".") + ".pinion"
    let settings = Self.payload(
      Self.dnsPayloadType, identifier + ".dns", title: "Encrypted DNS",
      [
        "DNSSettings": try Self.dnsSettings(listeners, options),
        "OnDemandRules": Self.onDemandRules(options),
        "ProhibitDisablement": options.prohibitsRemoval ? .boolean(true) : nil,
      ])
    let roots = options.roots.enumerated().map { index, root in
      Self.payload(
        Self.rootPayloadType, "\(identifier).root\(index + 1)", title: root.subject,
        ["PayloadCertificateFileName": .string("root.cer"), "PayloadContent": .data(root.der)])
    }
    let document = Self.payload(
      "Configuration", identifier, title: "pinion at \(listeners.name)",
      [
        "PayloadDescription": .string("Sends DNS queries, encrypted, to \(listeners.name)."),
        // macOS refuses DNS settings in a user's profile.
        "PayloadScope": .string("System"),
        "PayloadRemovalDisallowed": .boolean(options.prohibitsRemoval),
        "PayloadContent": .array([settings] + roots),
      ]
    ).xml
    content =
      try options.signer.map { signer throws(Failure) in
        try SignedMessage.sign(document, as: signer.certifiedKey)
      } ?? document
    fileName = "pinion\(options.device.map { "-\($0)" } ?? "").mobileconfig"
    warnings =
      listeners.tls.clientCAFile == nil
      ? []
      : [
        "the listeners demand a client certificate, and this profile holds none. Add the device's "
          + "identity to it, and name that in PayloadCertificateUUID."
      ]
  }

  private static func dnsSettings(_ listeners: EncryptedSettings, _ options: ProfileOptions)
    throws(Failure) -> PropertyList
  {
    let transport = options.transport ?? (listeners.doh.isEmpty ? .tls : .https)
    let (key, endpoints, usualPort) =
      transport == .https ? ("doh", listeners.doh, 443 as UInt16) : ("dot", listeners.dot, 853)
    guard let endpoint = endpoints.first(where: { $0.port == usualPort }) ?? endpoints.first else {
      throw .usage("there is no listener for \(transport.rawValue). Set encrypted.\(key).")
    }
    let port = options.port ?? endpoint.port
    if transport == .tls, port != usualPort {
      throw .usage(
        "an Apple profile cannot name a port for DoT, so it must be 853, not \(port). Use the "
          + "protocol https; or, if port 853 is forwarded to this listener, give the port 853.")
    }
    let url = WebAddress(
      scheme: "https", host: listeners.name, port: port == usualPort ? nil : port,
      path: "/dns-query" + (options.device.map { "/\($0)" } ?? ""))
    return PropertyList([
      "DNSProtocol": .string(transport.rawValue.uppercased()),
      "ServerURL": transport == .https ? .string(url.description) : nil,
      "ServerName": transport == .tls ? .string(try serverName(listeners, options.device)) : nil,
      "ServerAddresses": PropertyList(strings: options.addresses.map(\.description)),
      "SupplementalMatchDomains": PropertyList(strings: options.matchDomains),
    ])
  }

  /// DoT has no path, so the server name carries the device's, unless a client certificate does.
  private static func serverName(_ listeners: EncryptedSettings, _ device: DeviceName?)
    throws(Failure) -> String
  {
    guard let device, listeners.tls.clientCAFile == nil else { return listeners.name }
    guard let name = listeners.serverName(for: device) else {
      throw .usage(
        "over DoT a device's name is part of a host name, which \"\(device)\" cannot be. Use only "
          + "letters, digits and hyphens, or the protocol https.")
    }
    // Whoever makes the profile may not be allowed to read the certificate.
    guard (try? Certificate.load(listeners.tls.certificate))?.first?.covers(name) != false else {
      throw .usage(
        "the certificate does not cover \(name), so the device would have no DNS. Get one that "
          + "also has *.\(listeners.name), or use the protocol https.")
    }
    return name
  }

  /// The first rule that matches decides, and one without conditions matches every network.
  private static func onDemandRules(_ options: ProfileOptions) -> PropertyList? {
    guard let networks = PropertyList(strings: options.includedNetworks + options.excludedNetworks)
    else { return nil }
    let (listed, others) =
      options.includedNetworks.isEmpty ? ("Disconnect", "Connect") : ("Connect", "Disconnect")
    return .array([
      PropertyList([
        "Action": .string(listed), "InterfaceTypeMatch": .string("WiFi"), "SSIDMatch": networks,
      ]),
      PropertyList(["Action": .string(others)]),
    ])
  }

  private static func payload(
    _ type: String, _ identifier: String, title: String,
    _ content: KeyValuePairs<String, PropertyList?>
  ) -> PropertyList {
    let common = PropertyList([
      "PayloadType": .string(type), "PayloadVersion": .integer(1),
      "PayloadIdentifier": .string(identifier), "PayloadUUID": .string(uuid(for: identifier)),
      "PayloadDisplayName": .string(title),
    ])
    return .dictionary(common.members + PropertyList(content).members)
  }

  /// A version 8 UUID (RFC 9562, B.2) from the identifier's digest, and so as stable as that is.
  private static func uuid(for identifier: String) -> String {
    var bytes = sha256(Array(identifier.utf8))
    bytes[6] = bytes[6] & 0x0F | 0x80
    bytes[8] = bytes[8] & 0x3F | 0x80
    return [0..<4, 4..<6, 6..<8, 8..<10, 10..<16].map { bytes[$0].hexadecimal.uppercased() }
      .joined(separator: "-")
  }
}
