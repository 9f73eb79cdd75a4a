import Configuration
import OpenSSL
import Primitives
import Settings
import Trust

/// Which pins to configure, given the chain that a server has today.
struct PinAdvice {
  let pins: [Pin]
  let yaml: String

  /// CA keys outlast leaf keys by years. A public CA's other roots are where its customers are moved.
  init(for upstream: UpstreamSettings, chain: VerifiedChain) {
    let pinned = chain.authorities.isEmpty ? [chain.leaf] : chain.authorities.reversed()
    var entries = pinned.map { (pin: $0.pin, note: $0.subject) }
    let current = Set(entries.map(\.pin))
    let company = RootOperator.allCases.first { !current.isDisjoint(with: $0.pins) }
    if let company {
      entries += company.pins.filter { !current.contains($0) }
        .map { ($0, "backup: another root of \(company.rawValue)") }
    }
    let head: JSON = [
      "url": upstream.url.description, "ca_file": upstream.trust.caFile,
      "addresses": upstream.addresses.isEmpty ? nil : upstream.addresses.map(\.description),
    ]
    var lines = [(["upstreams": [head]] as JSON).yaml, "    pins:"]
    lines += entries.map { "      - \"\($0.pin)\"  # \($0.note)" }
    if company == nil {
      lines.append("      # Add a backup: the pin of a CA or a key that this server could move to.")
    }
    pins = entries.map(\.pin)
    yaml = lines.joined(separator: "\n")
  }
}
