import DNSWire
import Primitives

/// One event loop's way into a `Filter`. It owns the working memory, so that a verdict allocates
/// nothing, unless it combines several rewrites.
package final class Matcher {
  package let filter: Filter
  private var search: Search

  package init(_ filter: Filter) {
    self.filter = filter
    search = Search(filter, isExplaining: false)
  }

  /// The first group that has the client and is within its schedule, counted from 1, or else 0.
  /// `minuteOfWeek` is in local time, and 0 on Monday at 00:00.
  package func group(of client: borrowing ClientIdentity, minuteOfWeek: Int) -> Int {
    for index in filter.selections.indices.dropFirst() {
      if filter.selections[index].applies(to: client, minuteOfWeek: minuteOfWeek) { return index }
    }
    return 0
  }

  /// A group that this filter does not have, as after a reload, counts as group 0.
  package func verdict(
    for name: @_addressable Name, type: RecordType, group: Int, client: borrowing ClientIdentity
  ) -> Verdict {
    search.verdict(in: filter, for: name, type: type, group: known(group), client: client)
  }

  /// About the last verdict on a name.
  package var typeDependence: TypeDependence { search.typeDependence }

  /// What the address rules say about an address in an answer, which is never a rewrite. `type` is
  /// that of the record that holds it.
  package func verdict(
    for address: IPAddress, type: RecordType, group: Int, client: borrowing ClientIdentity
  ) -> Verdict {
    search.verdict(in: filter, for: address, type: type, group: known(group), client: client)
  }

  private func known(_ group: Int) -> Int { filter.selections.indices.contains(group) ? group : 0 }
}
