import Primitives

/// One way to recognise a client, for devices, groups, manual rules and the `$client` modifier.
package enum ClientMatcher: Hashable, Sendable {
  case network(IPNetwork)
  case hardwareAddress(HardwareAddress)
  case device(DeviceName)
  /// One of `devices`.
  case named(DeviceLabel)

  /// The ways to write one that is not a name, to end a sentence with.
  package static var forms: String {
    "an address, a range such as 192.168.1.64/28, a MAC address such as aa:bb:cc:dd:ee:ff, or device:NAME"
  }

  /// Whatever does not look like one of the other forms, or like a slip in one, is a name.
  package init(parsing text: String) throws(Failure) {
    let text = text.trimmed
    let isTag = text.lowercased().hasPrefix("device:")
    if let network = IPNetwork(text) {
      self = .network(network)
    } else if let address = HardwareAddress(text) {
      self = .hardwareAddress(address)
    } else if isTag, let name = DeviceName(text.dropFirst("device:".count).trimmed) {
      self = .device(name)
    } else if !isTag, !Self.resemblesAddress(text), text.count <= DeviceLabel.longest,
      text.printable == text
    {
      self = .named(DeviceLabel(text))
    } else {
      throw .usage("\(text.quoted) is not a client. Write a device's name, \(Self.forms)")
    }
  }

  package init(_ address: IPAddress) {
    self =
      IPNetwork(address, prefixLength: address.isVersion4 ? 32 : 128).map(Self.network)
      ?? .named(DeviceLabel(""))
  }

  /// The address, if it matches just one.
  package var address: IPAddress? {
    guard case .network(let network) = self, self == ClientMatcher(network.address) else {
      return nil
    }
    return network.address
  }

  /// As `--client` takes it and the API gives it: one address has no prefix length.
  package var idText: String { address?.description ?? description }

  package func matches(_ client: borrowing ClientIdentity) -> Bool {
    switch self {
    case .network(let network): network.contains(client.address)
    case .hardwareAddress(let address): client.hardwareAddress == address
    case .device(let name): client.device == name
    case .named(let name): client.configuredName == name.digest
    }
  }

  /// Whether it can match only once the client's MAC address or name has been looked up.
  package var needsLookUp: Bool {
    switch self {
    case .network, .device: false
    case .hardwareAddress, .named: true
    }
  }

  private static func resemblesAddress(_ text: String) -> Bool {
    text.allSatisfy { $0.isNumber || "./*-".contains($0) }
      || (text.contains(":") && text.allSatisfy { $0.isHexDigit || ":./".contains($0) })
  }
}

extension ClientMatcher: CustomStringConvertible {
  package var description: String {
    switch self {
    case .network(let network): network.description
    case .hardwareAddress(let address): address.description
    case .device(let name): "device:\(name)"
    case .named(let name): name.description
    }
  }
}
