import Primitives

extension Settings {
  /// With `known_devices_only`, a device's name is its password, and needs a password's length.
  private static let shortestSecretName = 16

  /// Where DoT and DoH are more open, or less, than the user may think.
  var encryptedAccessWarnings: [String] {
    guard let encrypted else { return [] }
    let demandsCertificates = encrypted.tls.clientCAFile != nil && encrypted.dohPlain.isEmpty
    guard encrypted.knownDevicesOnly else {
      guard encrypted.allowClients?.admitsEveryone == true, !demandsCertificates else { return [] }
      return [
        "encrypted.allow_clients admits every address, which makes an open resolver. Set "
          + "known_devices_only, or list your own networks."
      ]
    }
    guard encrypted.allowClients != nil, !allowClients.admitsEveryone else {
      return [
        "encrypted.known_devices_only has no effect: it concerns clients that are in "
          + "encrypted.allow_clients but not in the top-level allow_clients. List your own networks "
          + "at the top, and the others under encrypted."
      ]
    }
    let names = devices.flatMap(\.match).compactMap { matcher in
      if case .device(let name) = matcher { name.description } else { nil }
    }
    guard !names.isEmpty else {
      return [
        "encrypted.known_devices_only admits nobody from outside, since no device has a "
          + "device:NAME in its match. Add one under devices."
      ]
    }
    return names.filter { $0.count < Self.shortestSecretName && !demandsCertificates }.map {
      "device:\($0) is short enough to guess, and whoever guesses it passes known_devices_only. "
        + "Add random letters and digits, to make \(Self.shortestSecretName) characters or more."
    }
  }
}
