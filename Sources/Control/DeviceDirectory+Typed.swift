import Primitives
import Resolution
import Settings

extension DeviceDirectory {
  /// A client that is known by all of these: an address, a MAC address, `device:NAME` or a name.
  package func client(typed texts: [String]) throws(Failure) -> ClientIdentity {
    var known = ClientIdentity(address: .loopbackVersion4)
    for text in texts {
      let matcher = try ClientMatcher(parsing: text)
      switch matcher {
      case .hardwareAddress(let address): known.hardwareAddress = address
      case .device(let tag): known.device = tag
      case .network where matcher.address != nil: known.address = matcher.address ?? known.address
      case .network, .named: known = client(try id(typed: text))
      }
    }
    return known
  }
}
