import Primitives

/// One way to recognise a client, for groups and for the `$client` modifier.
package enum ClientMatcher: Hashable, Sendable {
  case network(IPNetwork)
  case hardwareAddress(HardwareAddress)
  case device(DeviceName)

  package init(parsing text: String) throws(Failure) {
    let text = text.trimmed
    if let network = IPNetwork(text) {
      self = .network(network)
    } else if let address = HardwareAddress(text) {
      self = .hardwareAddress(address)
    } else if text.lowercased().hasPrefix("device:"),
      let name = DeviceName(text.dropFirst("device:".count).trimmed)
    {
      self = .device(name)
    } else {
      throw .usage(
        "\(text.quoted) is not a client. Write an address, a range such as 192.168.1.64/28, "
          + "a MAC address such as aa:bb:cc:dd:ee:ff, or device:NAME")
    }
  }

  package func matches(_ client: borrowing ClientIdentity) -> Bool {
    switch self {
    case .network(let network): network.contains(client.address)
    case .hardwareAddress(let address): client.hardwareAddress == address
    case .device(let name): client.device == name
    }
  }

  package var needsHardwareAddress: Bool { if case .hardwareAddress = self { true } else { false } }
}

extension ClientMatcher: CustomStringConvertible {
  package var description: String {
    switch self {
    case .network(let network): network.description
    case .hardwareAddress(let address): address.description
    case .device(let name): "device:\(name)"
    }
  }
}
