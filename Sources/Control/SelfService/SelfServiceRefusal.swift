import Primitives
import Resolution

/// Why a device cannot have a name allowed, or ask for it.
package enum SelfServiceRefusal: Error, Sendable {
  case off
  case notBlocked
  case obstacle(SelfServiceObstacle)
  case tooManyRules
  case tooManyRequests
  case failure(Failure)

  /// For the person at the device, who may be a child.
  package var message: String {
    let ask = "Ask whoever looks after this network."
    return switch self {
    case .off: "Self-service is off for this device. \(ask)"
    case .notBlocked:
      "That name was not blocked for this device in the last 15 minutes. Open the site again first."
    case .obstacle(.service): "It is part of an app or site that is blocked on purpose. \(ask)"
    case .obstacle(.schedule): "It is blocked at this time of day. Try again later."
    case .obstacle(.manualBlock): "It was blocked on purpose. \(ask)"
    case .obstacle(.address): "It leads to an address that is blocked. \(ask)"
    case .tooManyRules: "Too many names are allowed already. Try again within the hour."
    case .tooManyRequests: "Too many requests are waiting already. \(ask)"
    case .failure(let failure): failure.message
    }
  }
}
