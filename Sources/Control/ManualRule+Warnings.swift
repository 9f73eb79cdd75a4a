import DNSWire
import Filtering
import Primitives
import Resolution

extension ManualRule {
  /// How the rule may differ from what its author meant.
  package func warnings(zone: LocalZone) -> [String] {
    guard let name else { return [] }
    if IPAddress(name.description) != nil || name.description.contains(":") {
      let remedy =
        action == .block
        ? "To block answers that hold it, put it in blocking.addresses."
        : "Allow the site's name, or pause blocking for the device that has this address."
      return ["\(name) is an address, and this rule is for names, so it matches nothing. \(remedy)"]
    }
    if zone.records(for: name) != nil {
      return ["\(name) has a local record, which answers before any rule."]
    }
    guard name.isSingleLabel else { return [] }
    let effect = action == .block ? "blocks" : "lifts every block on"
    let remedy =
      (try? Service.named(name.description)).map { "For \($0.title), use --service \($0.name)." }
      ?? "For one site, give its whole name, such as example.com."
    return ["this \(effect) all names that end in .\(name), and no others. \(remedy)"]
  }
}
