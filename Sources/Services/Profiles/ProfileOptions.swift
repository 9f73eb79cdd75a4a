import OpenSSL
import Primitives
import Trust

/// The choices in a profile for this proxy.
package struct ProfileOptions: Sendable {
  package enum Transport: String, CaseIterable, Sendable { case https, tls }

  /// The protocol. The default is HTTPS if there is a DoH listener, and otherwise TLS.
  package var transport: Transport?
  package var device: DeviceName?
  /// The domains to send to the proxy. With none, every name is sent.
  package var matchDomains: [String] = []
  package var includedNetworks: [String] = []
  package var excludedNetworks: [String] = []
  /// Where devices reach the proxy. Empty lets them look its name up.
  package var addresses: [IPAddress] = []
  /// The port that devices see, where a router or a container maps it to another.
  package var port: UInt16?
  package var prohibitsRemoval = false
  /// Private roots to install with the profile.
  package var roots: [Certificate] = []
  package var signer: Identity?

  /// Reads the options that the command and the dashboard share, given the values for each name.
  /// None of them names a file, so they are safe to take from a request.
  package init(parsing values: (String) -> [String]) throws(Failure) {
    func read<Value>(_ name: String, as expected: String, _ parse: (String) -> Value?)
      throws(Failure) -> [Value]
    {
      try values(name).map { text throws(Failure) in
        guard let value = parse(text) else {
          throw .usage("\(name): \(text.quoted) is not \(expected).")
        }
        return value
      }
    }
    let network = "a Wi-Fi network's name, of 1 to 32 bytes"
    let protocols = "https or tls. Apple's profiles cannot name QUIC or HTTP/3"
    transport = try read("protocol", as: protocols, Self.transport).last
    device = try read("device", as: "a name of letters, digits and -_.@") { DeviceName($0) }.last
    matchDomains = try read("match-domain", as: "a domain name in ASCII", matchDomain)
    includedNetworks = try read("include-wifi", as: network, Self.networkName)
    excludedNetworks = try read("exclude-wifi", as: network, Self.networkName)
    addresses = try read("address", as: "an IP address") { IPAddress($0) }
    port = try read("port", as: "a port") { UInt16($0).flatMap { $0 > 0 ? $0 : nil } }.last
    prohibitsRemoval = values("prohibit-removal").contains { $0 != "false" && $0 != "0" }
    guard includedNetworks.isEmpty || excludedNetworks.isEmpty else {
      throw .usage("include-wifi already excludes every other network. Leave out exclude-wifi.")
    }
  }

  private static func transport(_ text: String) -> Transport? {
    Transport(rawValue: text.lowercased()) ?? ["doh": .https, "dot": .tls][text.lowercased()]
  }

  /// XML cannot hold control characters.
  private static func networkName(_ text: String) -> String? {
    (1...32).contains(text.utf8.count) && text.utf8.allSatisfy { $0 >= 0x20 } ? text : nil
  }
}

/// `corp.example`, from that or from `*.corp.example` or `.corp.example.`, which mean the same to
/// Apple and to pinion.
func matchDomain(_ text: String) -> String? {
  var name = Substring(text.lowercased())
  name = name.dropFirst(name.hasPrefix("*.") ? 2 : name.hasPrefix(".") ? 1 : 0)
  name = name.dropLast(name.hasSuffix(".") ? 1 : 0)
  let isValid = name.fields(".").allSatisfy { label in
    (1...63).contains(label.utf8.count)
      && label.utf8.allSatisfy { $0.isLetter || $0.isDigit || "-_".utf8.contains($0) }
  }
  return isValid && name.utf8.count <= 253 ? String(name) : nil
}
