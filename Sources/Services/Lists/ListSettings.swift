import Primitives
import Settings

/// The part of the settings that decides which rules are in force.
package struct ListSettings: Equatable, Sendable {
  let sources: RuleSources
  let groups: [GroupSettings]
  let refresh: Interval
  let stateFolder: String?

  /// `stateFolder` is nil when there is none to keep lists in.
  package init(_ settings: Settings, stateFolder: String?) {
    sources = settings.blocking.sources
    groups = settings.groups
    refresh = settings.blocking.refresh
    self.stateFolder = stateFolder
  }

  package init(_ settings: Settings) { self.init(settings, stateFolder: settings.stateFolder) }
}
