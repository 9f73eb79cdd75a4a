import Primitives
import Settings

/// The part of the settings that decides which rules are in force.
package struct ListSettings: Equatable, Sendable {
  let sources: RuleSources
  let addresses: [IPNetwork]
  let groups: [GroupSettings]
  let refresh: Interval
  let stateFolder: String

  package init(_ settings: Settings) {
    sources = settings.blocking.sources
    addresses = settings.blocking.addresses
    groups = settings.groups
    refresh = settings.blocking.refresh
    stateFolder = settings.stateFolder
  }
}
