import Configuration
import PinUpdates
import Primitives
import Settings
import Trust
import Upstreams

extension Settings {
  /// What a proxy started now would warn about. Opens no socket and writes nothing.
  package func startupWarnings(at now: Timestamp) throws(Failure) -> [String] {
    var setup = try Setup(self)
    setup.forwarding.apply(pinUpdates?.currentBundle(stateFolder: stateFolder))
    return setup.warnings(at: now)
  }
}
