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

  /// `groups` must come from this filter.
  package func verdict(
    for name: @_addressable Name, type: RecordType, groups: GroupSet,
    client: @_addressable ClientIdentity
  ) -> Verdict {
    search.verdict(in: filter, for: name, type: type, groups: groups, client: client)
  }

  /// About the last verdict on a name.
  package var typeDependence: TypeDependence { search.typeDependence }

  /// What the address rules say about an address in an answer, which is never a rewrite. `type` is
  /// that of the record that holds it.
  package func verdict(
    for address: IPAddress, type: RecordType, groups: GroupSet, client: @_addressable ClientIdentity
  ) -> Verdict {
    search.verdict(in: filter, for: address, type: type, groups: groups, client: client)
  }

}
