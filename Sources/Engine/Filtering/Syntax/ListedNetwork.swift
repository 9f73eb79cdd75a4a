import DNSWire
import Primitives

// The ways in which lists write addresses and networks.
extension IPNetwork {
  /// Reads an address or a CIDR range. A range with host bits, such as `192.0.2.9/8`, is refused,
  /// because it is more likely a URL with a path.
  init?(listed text: Substring) {
    let written = text.prefix { $0 != "/" }
    let isBracketed = written.hasPrefix("[") && written.hasSuffix("]")
    let bare = isBracketed ? written.dropFirst().dropLast() : written
    guard let network = IPNetwork(bare + text.dropFirst(written.count)),
      network.address == IPAddress(bare)
    else { return nil }
    self = network
  }

  /// Reads the start of an address as a pattern has it: `192.0.2.`, `10.*.*.*` or `2001:db8:*`.
  init?(leading text: Substring) {
    let isVersion4 = !text.contains(":")
    let fields = text.fields(isVersion4 ? "." : ":")
    let known = fields.prefix { !$0.isEmpty && $0 != "*" }
    let rest = fields.dropFirst(known.count)
    guard !known.isEmpty, !rest.isEmpty, rest == [""] || rest.allSatisfy({ $0 == "*" }),
      isVersion4 ? fields.count <= 4 : known[0].count == 4
    else { return nil }
    let start =
      isVersion4
      ? (known + ["0", "0", "0"]).prefix(4).joined(separator: ".")
      : known.joined(separator: ":") + "::"
    guard let address = IPAddress(start) else { return nil }
    self.init(address, prefixLength: known.count * (isVersion4 ? 8 : 16))
  }

  /// Reads what stands before `.rpz-ip`: the prefix length, then the address backwards, with `zz`
  /// for IPv6's `::`.
  init?(responseTrigger text: String) {
    let labels = text.lowercased().fields(".")
    let parts = labels.dropFirst().reversed()
    var address = parts.joined(separator: ".")
    if IPAddress(address) == nil {
      address = parts.map { $0 == "zz" ? "" : $0 }.joined(separator: ":")
      if parts.first == "zz" { address = ":" + address }
      if parts.last == "zz" { address += ":" }
    }
    self.init(listed: "\(address)/\(labels[0])")
  }

  /// The usual spelling in a rule, where one address has no prefix length.
  package var listedText: String {
    prefixLength == (address.isVersion4 ? 32 : 128) ? address.description : description
  }

  /// Whether a line with nothing else on it may block this. Lists made for firewalls hold the
  /// private ranges, and a hosts line that lost its name leaves `0.0.0.0`.
  var isSafeToBlock: Bool {
    !address.isPrivate && !address.isUnspecified && !address.isSharedAddressSpace
      && prefixLength >= (address.isVersion4 ? 8 : 16)
  }
}

extension IPAddress {
  /// The inverse of `Name(reverseOf:)`.
  init?(reverseName name: Name) {
    let labels = Array(name.description.fields(".").dropLast(2).reversed())
    guard labels.count == 32 else {
      self.init(labels.joined(separator: "."))
      return
    }
    guard let high = UInt64(labels[..<16].joined(), radix: 16),
      let low = UInt64(labels[16...].joined(), radix: 16)
    else { return nil }
    self.init(high: high, low: low)
  }
}
