import Primitives
import Settings

/// The part of the settings that decides which rules are in force.
package struct ListSettings: Equatable, Sendable {
  let sources: RuleSources
  let addresses: [IPNetwork]
  let services: [String]
  let safeSearch: [String]
  let groups: [GroupSettings]
  let refresh: Interval
  let stateFolder: String
  let proxy: ProxyServer?

  package init(_ settings: Settings) {
    sources = settings.blocking.sources
    addresses = settings.blocking.addresses
    services = settings.blocking.services
    safeSearch = settings.blocking.safeSearch
    groups = settings.groupsWithDevices
    refresh = settings.blocking.refresh
    stateFolder = settings.stateFolder
    proxy = settings.proxy.server
  }

  /// Checks the limit on different lists, without reading any.
  package func validate() throws(Failure) { _ = try ListPlan(self) }
}
