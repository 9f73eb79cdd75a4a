/// The syntaxes that lists come in.
package enum ListFormat: String, CaseIterable, Sendable {
  /// Decides line by line.
  case auto
  case hosts, names, wildcard, adblock, dnsmasq, unbound, rpz, regex
}

/// Where a list comes from and how to read it.
package struct ListSource: Hashable, Sendable {
  /// An embedded list's name, a catalogue name, a URL or an absolute path.
  package var source: String
  /// What logs and metrics call the list. By default, its file name.
  package var name: String?
  /// Whether bare names and hosts lines cover subdomains. By default, only bare names do.
  package var subdomains: Bool?
  /// Only a trusted list can point a name at an address.
  package var trusted: Bool
  package var format: ListFormat

  package init(
    source: String, name: String? = nil, subdomains: Bool? = nil, trusted: Bool = false,
    format: ListFormat = .auto
  ) {
    self.source = source
    self.name = name
    self.subdomains = subdomains
    self.trusted = trusted
    self.format = format
  }
}
