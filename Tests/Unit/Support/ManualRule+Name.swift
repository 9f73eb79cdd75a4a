import DNSWire
import Primitives
import Resolution

extension ManualRule {
  /// A rule for everyone.
  init(_ action: Action, _ name: Name, expires: Instant? = nil) {
    self.init(action, .domain(CompactName(name)), expires: expires)
  }
}
