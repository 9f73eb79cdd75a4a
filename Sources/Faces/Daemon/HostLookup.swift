import Configuration
import Platform
import Primitives
import Resolution
import Settings
import Synchronization
import Upstreams

/// Resolves the hosts of lists and pin bundles through pinion's upstreams, past its rules.
package final class HostLookup: Sendable {
  private let worker = Mutex<LoopHandle<Worker>?>(nil)

  func use(_ handle: LoopHandle<Worker>) { worker.withLock { $0 = handle } }

  /// Through the running proxy. It blocks, so never call it on a loop.
  func addresses(of host: String) -> [IPAddress] {
    worker.withLock { $0 }?.wait(timeout: .seconds(60)) { worker, completion in
      worker.upstreams.findAddresses(of: host, completion: completion)
    } ?? []
  }

  /// For a command, with no proxy running. The result blocks.
  package static func standalone(_ settings: Settings) throws(Failure)
    -> @Sendable (String) -> [IPAddress]
  {
    let plan = try ForwardingPlan(settings)
    return { plan.findAddresses(of: $0, records: settings.records) }
  }
}
