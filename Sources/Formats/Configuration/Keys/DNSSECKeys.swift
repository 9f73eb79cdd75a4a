import DNSWire
import Primitives
import Settings

extension KeyTable {
  var dnssec: Format<DNSSECSettings> {
    let anchor = Format<TrustAnchor>.scalar("a DS or DNSKEY record") { text throws(Failure) in
      try TrustAnchor(parsing: text)
    }
    let domains = Format.domain.words(atMost: ListLimits.details)
    let keys: [Key<DNSSECSettings>] = [
      Key("validate", \.validates, .boolean, "Check the signatures of upstreams' answers"),
      Key(
        "trust_anchors", \.trustAnchors, anchor.list(atMost: ListLimits.details),
        "DS or DNSKEY records to trust, in place of the root's keys"),
      Key("insecure_domains", \.insecureDomains, domains, "Domains that are not validated"),
      Key("time_servers", \.timeServers, domains, "Domains that resolve while the clock is wrong"),
    ]
    return Format.mapping(DNSSECSettings(), keys).validated
  }
}
