import Platform
import Primitives

extension JSON {
  /// The API's status, with one more problem if `system use` was run here and its work has since been
  /// undone, as a DHCP or VPN client may do.
  func notingResolverTakeover() -> JSON {
    guard let host = try? Host(root: "/"), host.wasPointedAtPinion else { return self }
    let listeners = self["listen"].elements.compactMap { Endpoint($0.shown, defaultPort: 53) }
    var causes = ResolverSurvey(listeners: listeners).warnings
    if host.isBehindResolved {
      causes += VPN.all().filter(\.claimsEveryName).map { vpn in
        "systemd-resolved also sends every name to the resolver of \(vpn.interface.name.printable). "
          + "Take \"~.\" out of that VPN's domains to change that."
      }
    }
    let problems = causes.map { cause -> JSON in
      [
        "kind": "resolver_taken",
        "message": "Something has taken this host's resolver from pinion: \(cause)",
      ]
    }
    var status = members ?? []
    for index in status.indices where status[index].key == "problems" {
      status[index].value = .array(status[index].value.elements + problems)
    }
    return .object(status)
  }
}
