import Primitives
import Settings

/// The configuration's `devices`, by each way to recognise them. A number is an index into `all`.
final class ConfiguredDevices: Sendable {
  let all: [DeviceSettings]
  let digests: [NameDigest]
  let byName: [NameDigest: Int]
  let byHardwareAddress: [HardwareAddress: Int]
  let byTag: [DeviceName: Int]
  let byAddress: [IPAddress: Int]
  /// The devices' names, as an encrypted client could spell them.
  let namesAsTags: Set<DeviceName>
  /// The narrowest first.
  private let networks: [(network: IPNetwork, device: Int)]

  init(_ devices: [DeviceSettings]) {
    var byHardwareAddress: [HardwareAddress: Int] = [:]
    var byTag: [DeviceName: Int] = [:]
    var byAddress: [IPAddress: Int] = [:]
    var networks: [(network: IPNetwork, device: Int)] = []
    for (index, device) in devices.enumerated() {
      for matcher in device.match {
        switch matcher {
        case .hardwareAddress(let address): byHardwareAddress[address] = index
        case .device(let tag): byTag[tag] = index
        case .network(let network) where matcher.address != nil: byAddress[network.address] = index
        case .network(let network): networks.append((network, index))
        case .named: break
        }
      }
    }
    all = devices
    digests = devices.map(\.name.digest)
    byName = Dictionary(zip(digests, digests.indices)) { first, _ in first }
    self.byHardwareAddress = byHardwareAddress
    self.byTag = byTag
    namesAsTags = Set(devices.compactMap { DeviceName($0.name.description) })
    self.byAddress = byAddress
    self.networks = networks.sorted { $0.network.prefixLength > $1.network.prefixLength }
  }

  /// The MAC and the exact address come first, because they take more to forge than a name in a URL.
  /// `sibling` is the device that has another address with the client's MAC.
  func device(of client: ClientIdentity, sibling: Int?) -> Int? {
    if let address = client.hardwareAddress, let index = byHardwareAddress[address] { return index }
    if let index = byAddress[client.address] ?? sibling { return index }
    if let tag = client.device, let index = byTag[tag] { return index }
    for (network, index) in networks where network.contains(client.address) { return index }
    return nil
  }
}
