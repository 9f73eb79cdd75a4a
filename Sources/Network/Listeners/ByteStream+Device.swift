import Platform
import Primitives
import Resolution
import Settings

extension ByteStream {
  /// The device that the TLS handshake names. A listener that demands certificates believes only those.
  func device(isCertified: Bool, under policy: Policy) -> DeviceName? {
    if isCertified { return clientName.flatMap { DeviceName($0) } }
    return serverName.flatMap { policy.settings.encrypted?.device(inServerName: $0) }
  }
}
