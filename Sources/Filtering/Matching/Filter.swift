import DNSWire
import Primitives

/// Every group and list in force. It never changes, so all event loops share one.
package final class Filter: Sendable {
  package static let empty = Filter()

  package let listNames: [String] = []
  package let needsHardwareAddresses = false
  package let hasSchedules = false

  package func groupName(_ group: Int) -> String? { nil }

  package func text(of match: RuleMatch, for name: borrowing Name) -> String? { nil }

  package func explain(
    _ name: borrowing Name, type: RecordType, client: ClientIdentity, minuteOfWeek: Int
  ) -> Ruling {
    Ruling(verdict: .unmatched, group: nil, beaten: [])
  }
}
