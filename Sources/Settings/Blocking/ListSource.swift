import Primitives

/// The syntaxes that lists come in.
package enum ListFormat: String, CaseIterable, Sendable {
  /// Decides line by line.
  case auto
  case hosts, names, wildcard, adblock, dnsmasq, unbound, rpz, regex
}

/// Where a list comes from and how to read it.
package struct ListSource: Hashable, Sendable {
  /// An embedded list's name, a catalogue name, a URL without its `userInfo`, or an absolute path.
  package var source: String
  /// The `user:password` that stood in the URL, still percent-coded. All of it is secret, because
  /// some servers take a token as the user.
  package var userInfo: String?
  package var username: String?
  package var passwordFile: String?
  /// A disabled list is neither downloaded nor loaded, and keeps its downloaded copy.
  package var isEnabled = true
  /// Whether it came through the API. Its download then never goes to a link-local address, where
  /// clouds keep a machine's credentials, and what is not a list is not shown.
  package var isFromEdit = false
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

  /// The source as the configuration has it. Setting it takes the password out of a URL, and
  /// reading it shows only that there was one.
  package var writtenSource: String {
    get {
      guard userInfo != nil, let start = source.startOfAuthority else {
        return source.withoutDoubtfulLogin
      }
      return source[..<start] + "***@" + source[start...]
    }
    set {
      source = newValue
      userInfo = nil
      // With an @ beyond the host too, a password's end could pass for the host. The URL then stays
      // whole.
      guard let start = source.startOfAuthority, let at = source.lastIndex(of: "@"), at >= start,
        !source[start..<at].contains(where: { "/?#".contains($0) })
      else { return }
      userInfo = String(source[start..<at])
      source.removeSubrange(start...at)
    }
  }

  package var hasCredentials: Bool { userInfo != nil || username != nil }
}

extension String {
  /// A URL without what could be a login. In `https://me:123/456@lists.example/a`, a password with a
  /// slash passes for a port and a path.
  package var withoutDoubtfulLogin: String {
    guard let url = WebAddress(self), url.explicitPort != nil || !url.host.contains("."),
      let at = prefix(while: { $0 != "?" && $0 != "#" }).lastIndex(of: "@")
    else { return self }
    return "\(url.scheme)://***\(self[at...])"
  }

  /// Where a URL's `scheme://` ends.
  fileprivate var startOfAuthority: Index? {
    let rest = drop(while: \.isLetter)
    return rest.hasPrefix("://") ? rest.dropFirst(3).startIndex : nil
  }
}
