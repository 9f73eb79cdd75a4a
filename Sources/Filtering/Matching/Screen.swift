import DNSWire
import Primitives

/// One event loop's way into a `Filter`.
package final class Screen {
  package let filter: Filter

  package init(_ filter: Filter) { self.filter = filter }

  package func group(of client: borrowing ClientIdentity, minuteOfWeek: Int) -> Int { 0 }

  package func verdict(
    for name: borrowing Name, type: RecordType, group: Int, client: borrowing ClientIdentity
  ) -> Verdict { .unmatched }
}
