import Filtering
import Primitives

/// The part of the configuration that decides which rules are in force.
package struct ListSettings: Equatable, Sendable {
  package var sources: RuleSources
  package var groups: [GroupSettings]
  package var refresh: Interval
  package var stateFolder: String?

  package init(
    sources: RuleSources, groups: [GroupSettings] = [], refresh: Interval = .hours(24),
    stateFolder: String? = nil
  ) {
    self.sources = sources
    self.groups = groups
    self.refresh = refresh
    self.stateFolder = stateFolder
  }
}
