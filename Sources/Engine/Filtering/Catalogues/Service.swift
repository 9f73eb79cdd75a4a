import Assets
import DNSWire
import Primitives
import TextTools

/// An app or a site, with the domains that stop it. `Blocklists/services.json` holds them.
package final class Service: Sendable, JSONConvertible {
  package let json: JSON
  package let name: String
  package let title: String
  package let domains: [CompactName]

  package static let all =
    Assets.json("Blocklists/services.json")["services"].array?.map(Service.init) ?? []

  private static let byDomain = all.reduce(into: SuffixMap<Service>()) { map, service in
    for domain in service.domains { map.insert(service, for: domain.name) }
  }

  private init(_ json: JSON) {
    self.json = json
    name = json["name"].string ?? ""
    title = json["title"].string ?? ""
    domains = (json["domains"].array ?? []).compactMap {
      Name($0.string ?? "").map(CompactName.init)
    }
  }

  /// Takes its name or its title, in any case.
  package static func named(_ text: String) throws(Failure) -> Service {
    let wanted = text.comparableSpelling
    guard
      let found = all.first(where: {
        $0.name.comparableSpelling == wanted || $0.title.comparableSpelling == wanted
      })
    else {
      throw .usage(
        "\(text.quoted) is not a service."
          + (all.map(\.name).suggestion(for: text) ?? " \"pinion services\" lists them."))
    }
    return found
  }

  /// No two services share a domain, or have one below the other's.
  package static func covering(_ name: Name) -> Service? { byDomain.closest(to: name) }
}

extension Assets {
  package static func json(_ path: String) -> JSON {
    (try? JSON(parsing: file(path) ?? [])) ?? .null
  }
}
