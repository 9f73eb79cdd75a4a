import Primitives

/// One address that pinion listens on, and what it serves there.
package struct ListenAddress: Hashable, Sendable {
  /// The raw value is the key that gives the address.
  package enum Service: String, Sendable {
    case dns = "listen"
    case admin = "admin.listen"
    case dot = "encrypted.dot"
    case doh = "encrypted.doh"
    case dohPlain = "encrypted.doh_plain"
  }

  package let service: Service
  package let endpoint: Endpoint
  /// Whether it is the IPv6 half of a pair that was meant to cover both families. A host without
  /// IPv6 does without it.
  package var isOptional = false

  package init(_ service: Service, _ endpoint: Endpoint) {
    self.service = service
    self.endpoint = endpoint
  }

  var key: [String] { service.rawValue.fields(".").map(String.init) }
}

extension Settings {
  package var listenAddresses: [ListenAddress] {
    let services: [(ListenAddress.Service, [Endpoint]?)] = [
      (.dns, listen), (.admin, admin.listen), (.dot, encrypted?.dot), (.doh, encrypted?.doh),
      (.dohPlain, encrypted?.dohPlain),
    ]
    return services.flatMap { service, given in
      let endpoints = given ?? []
      let hasVersion4 = endpoints.contains(where: \.address.isVersion4)
      return endpoints.map { endpoint in
        var address = ListenAddress(service, endpoint)
        address.isOptional =
          !endpoint.address.isVersion4 && hasVersion4
          && (endpoints == Self.defaultListen || endpoint.address.isUnspecified)
        return address
      }
    }
  }

  func checkListenAddresses() throws(InvalidSetting) {
    var taken: [UInt16: [ListenAddress]] = [:]
    for address in listenAddresses {
      let endpoint = address.endpoint
      if let advice = endpoint.host.missingZoneAdvice {
        throw InvalidSetting(advice, at: address.key)
      }
      if let other = taken[endpoint.port]?.first(where: { $0.endpoint.overlaps(endpoint) }) {
        throw InvalidSetting(
          "\(endpoint) (\(address.service.rawValue)) overlaps \(other.endpoint) "
            + "(\(other.service.rawValue)). Remove one, or change its port.", at: address.key,
          other.key)
      }
      taken[endpoint.port, default: []].append(address)
    }
  }
}

extension ZonedAddress {
  /// What to tell someone who gave a link-local address without its interface.
  var missingZoneAdvice: String? {
    guard address.needsZone, zone == nil else { return nil }
    return "\(address) is link-local, so it needs its interface. Add that, as in \(address)%eth0."
  }
}
