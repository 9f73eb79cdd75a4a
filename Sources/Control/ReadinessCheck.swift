import Lists
import Platform
import Primitives
import Settings

/// Decides whether a load balancer should send queries here.
package struct ReadinessCheck {
  /// A store that is down or silent fails sooner. One that drags its replies out must not keep pods away.
  private static let longestStoreWait = Interval.seconds(30)

  /// Readiness lasts once it has been reported. All replicas get a new list at the same moment, and
  /// would otherwise leave the service together while its publisher is down.
  private var hasBeenReady = false

  package init() {}

  /// Why the proxy is not ready, or nil if it is.
  package mutating func obstacle(in controller: Controller) -> String? {
    if controller.isStopping { return "pinion is stopping" }
    if !hasBeenReady, controller.state.settings.readiness == .lists {
      // The shared edits may bring further lists.
      let waitsForStore = Clock.now - controller.started < Self.longestStoreWait
      if waitsForStore, controller.replication?.isCatchingUp == true {
        return "the other replicas' rules and edits are still being read"
      }
      let hasEveryList = controller.lists.statuses.allSatisfy(\.isLoaded)
      guard hasEveryList else { return "a list has no copy yet. Run \"pinion lists\" to see why" }
    }
    hasBeenReady = true
    return nil
  }
}
