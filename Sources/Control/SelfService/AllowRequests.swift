import DNSWire
import Primitives
import Settings

/// A device's wish to have a name allowed.
package struct AllowRequest: Equatable, Sendable {
  package var id: String
  package var name: CompactName
  /// A `Device.id`.
  package var device: ClientMatcher
  /// The device's name at the time. The text is untrusted.
  package var deviceName: String?
  package var time: Timestamp
}

/// The requests that wait for an answer. It is a value, and nothing here does I/O.
struct AllowRequests: Equatable, Sendable {
  static let limitPerDevice = 10
  static let limit = 200
  /// Long enough for a weekend away.
  static let lifetime = Interval.days(3)

  private var all: [AllowRequest]

  init(_ requests: [AllowRequest] = []) { all = Array(requests.suffix(Self.limit)) }

  /// Oldest first.
  func waiting(at now: Timestamp) -> [AllowRequest] { all.filter { now - $0.time < Self.lifetime } }

  /// Adds a request, unless the device has one for that name.
  mutating func add(_ request: AllowRequest) throws(SelfServiceRefusal) {
    all = waiting(at: request.time)
    let own = all.filter { $0.device == request.device }
    if own.contains(where: { $0.name == request.name }) { return }
    guard own.count < Self.limitPerDevice, all.count < Self.limit else { throw .tooManyRequests }
    all.append(request)
  }

  mutating func remove(id: String) { all.removeAll { $0.id == id } }
}
