import Lists
import Settings

/// Decides whether a load balancer should send queries here.
package struct ReadinessCheck {
  /// Readiness lasts once it has been reported. All replicas get a new list at the same moment, and
  /// would otherwise leave the service together while its publisher is down.
  private var hasBeenReady = false

  package init() {}

  /// Why the proxy is not ready, or nil if it is.
  package mutating func obstacle(in controller: Controller) -> String? {
    if controller.isStopping { return "pinion is stopping" }
    if !hasBeenReady, controller.state.settings.readiness == .lists {
      let hasEveryList = controller.lists.statuses.allSatisfy(\.isLoaded)
      guard hasEveryList else { return "a list has no copy yet. Run \"pinion lists\" to see why" }
    }
    hasBeenReady = true
    return nil
  }
}
