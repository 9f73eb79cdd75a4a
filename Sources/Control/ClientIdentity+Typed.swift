import Primitives
import Settings

extension ClientIdentity {
  /// A client that is known by all of these: an address, a MAC address or `device:NAME`.
  package init(typed texts: [String]) throws(Failure) {
    self.init(address: .loopbackVersion4)
    for text in texts {
      switch (IPAddress(ignoringZone: text.trimmed), try? ClientMatcher(parsing: text)) {
      case (let given?, _): address = given
      case (_, .hardwareAddress(let given)): hardwareAddress = given
      case (_, .device(let name)): device = name
      default:
        throw .usage("client: \(text.quoted) is not an IP address, a MAC address or device:NAME.")
      }
    }
  }
}
