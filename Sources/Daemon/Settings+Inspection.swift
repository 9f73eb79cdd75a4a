import Configuration
import Primitives
import Trust

extension Settings {
  /// What a proxy started now would warn about. Opens no socket and writes nothing.
  package func startupWarnings(at now: Timestamp) throws(Failure) -> [String] {
    try Setup(self, pins: pinUpdates?.currentBundle(stateFolder: stateFolder)).warnings(at: now)
  }
}
