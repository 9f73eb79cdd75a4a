import Primitives
import Settings

/// A time without blocking.
package struct Pause: Hashable, Sendable {
  /// A `Device.id`, or nil for everyone.
  package var device: ClientMatcher?
  /// The address by which the device was named, if it was.
  package var address: IPAddress?
  /// Whether groups that are within their schedule go on blocking.
  package var keepsSchedules: Bool
  package var until: Instant

  package init(
    device: ClientMatcher? = nil, address: IPAddress? = nil, keepsSchedules: Bool = false,
    until: Instant
  ) {
    self.device = device
    self.address = address
    self.keepsSchedules = keepsSchedules
    self.until = until
  }
}
