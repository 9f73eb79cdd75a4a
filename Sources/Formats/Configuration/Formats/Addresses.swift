import DNSWire
import Primitives
import Settings
import TextTools

extension Format<Endpoint> {
  /// An address to listen on. `localhost` is 127.0.0.1, and `:53` or `*:53` is 0.0.0.0.
  static func endpoint(defaultPort: UInt16) -> Format {
    .scalar("an IP address and port, such as 127.0.0.1:\(defaultPort) or \"[::1]:\(defaultPort)\"")
    {
      Endpoint(typed: $0, defaultPort: defaultPort)
    }
  }
}

extension Format<[Endpoint]> {
  /// Addresses to listen on, each once. Here `:53` means both 0.0.0.0 and ::.
  static func endpoints(defaultPort: UInt16) -> Format {
    Format<Endpoint>.endpoint(defaultPort: defaultPort).list(atMost: ListLimits.listeners) {
      written in
      written.words.flatMap { node in
        node.text?.wildcardPort.map { [node, node.replacingText("[::]:\($0)")] } ?? [node]
      }
    }.then { endpoints, _ in endpoints = endpoints.withoutRepeats }
  }
}

extension Endpoint {
  /// Also reads `localhost:53` and `:53`.
  package init?(typed text: String, defaultPort: UInt16) {
    if let port = text.wildcardPort {
      self.init(.anyVersion4, port: port)
    } else if let (host, port) = text.hostAndPort, host.lowercased() == "localhost" {
      self.init(.loopbackVersion4, port: port ?? defaultPort)
    } else {
      self.init(text, defaultPort: defaultPort)
    }
  }
}

extension Format<ZonedAddress> {
  static var address: Format {
    .scalar("an IP address without a port, such as 9.9.9.9") { text in
      text.hostAndPort.flatMap { $0.port == nil ? ZonedAddress($0.host) : nil }
    }
  }
}

extension Format<CompactName> {
  /// `corp.example`, `.corp.example` and `*.corp.example` are the same. `""` is the root.
  static var domain: Format {
    .scalar("a domain, such as corp.example", write: { .string($0.isRoot ? "" : $0.description) }) {
      let bare = $0.dropFirst($0.hasPrefix("*.") ? 2 : $0.hasPrefix(".") || $0 == "*" ? 1 : 0)
      return bare.isEmpty ? .root : Name(hostName: String(bare)).map(CompactName.init)
    }
  }
}

extension Format<String> {
  static var hostName: Format {
    .scalar("a host name, such as dns.home.example") { Name(hostName: $0)?.description }
  }
}

extension Name {
  /// Letters, digits, hyphens and underscores, or an international name. A pattern or URL is
  /// refused, because it would never match.
  fileprivate init?(hostName text: String) {
    guard let ascii = text.utf8.allSatisfy({ $0 < 0x80 }) ? text : text.asciiDomainName,
      ascii != ".",
      ascii.utf8.allSatisfy({ $0.isLetter || $0.isDigit || "-_.".utf8.contains($0) })
    else { return nil }
    self.init(ascii)
  }
}

extension String {
  fileprivate var wildcardPort: UInt16? {
    hostAndPort.flatMap { $0.host.isEmpty || $0.host == "*" ? $0.port : nil }
  }
}
