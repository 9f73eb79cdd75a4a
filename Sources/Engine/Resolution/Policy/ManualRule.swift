import DNSWire
import Filtering
import Primitives
import Settings

/// A rule made with `pinion allow` or `pinion block`.
package struct ManualRule: Hashable, Sendable {
  package enum Action: String, CaseIterable, Sendable { case allow, block }

  /// What it covers, with all names below.
  package enum Target: Hashable, Sendable {
    case domain(CompactName)
    /// By name, so that it follows a later release's domains.
    case service(String)
  }

  /// Whom it is for.
  package enum Scope: Hashable, Sendable {
    case everyone
    case group(String)
    /// A `Device.id`.
    case device(ClientMatcher)
  }

  package var action: Action
  package var target: Target
  package var scope: Scope
  package var expires: Instant?
  /// Whether it is the weaker rule that `/help` makes. That allows one exact name for one device, and
  /// lifts no service, scheduled group or manual block.
  package private(set) var isSelfService = false

  package init(
    _ action: Action, _ target: Target, for scope: Scope = .everyone, expires: Instant? = nil
  ) {
    self.action = action
    self.target = target
    self.scope = scope
    self.expires = expires
  }

  package init(selfServiceFor name: CompactName, device: ClientMatcher, expires: Instant?) {
    self.init(.allow, .domain(name), for: .device(device), expires: expires)
    isSelfService = true
  }

  /// The same rule as a self-service one, if it is an allow of a name for a device.
  package var asSelfService: ManualRule? {
    guard action == .allow, case .domain(let name) = target, let device else { return nil }
    return ManualRule(selfServiceFor: name, device: device, expires: expires)
  }

  /// Whether the two are of one kind, about one thing and for the same clients.
  package func competes(with other: ManualRule) -> Bool {
    target == other.target && scope == other.scope && isSelfService == other.isSelfService
  }

  package var name: Name? { if case .domain(let domain) = target { domain.name } else { nil } }
  package var service: String? { if case .service(let name) = target { name } else { nil } }
  package var group: String? { if case .group(let name) = scope { name } else { nil } }
  package var device: ClientMatcher? { if case .device(let id) = scope { id } else { nil } }

  package var domains: [CompactName] {
    switch target {
    case .domain(let domain): [domain]
    case .service(let name): Service.all.first { $0.name == name }?.domains ?? []
    }
  }
}
