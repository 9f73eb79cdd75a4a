import Primitives
import Settings

/// New pins for some upstreams, or the order to stop enforcing the old ones.
package struct PinBundle: Equatable, Sendable {
  package struct Entry: Equatable, Sendable {
    var pins: [Pin] = []
    var leafPins: [Pin] = []
    var pinMode: TrustPolicy.PinMode?
    var pinsExpire: Timestamp?
  }

  /// Each bundle's is higher than the last one's.
  package var serial: Int
  /// From then on it is no longer accepted. A proxy that has it keeps it until a newer one comes.
  package var expires: Timestamp
  /// By the upstream's name, or by its host name.
  package var entries: [String: Entry]

  package init(serial: Int, expires: Timestamp, entries: [String: Entry]) {
    self.serial = serial
    self.expires = expires
    self.entries = entries
  }

  /// New pins replace both lists and their expiry together: what was left of the old ones could
  /// only lock the upstream out. Nothing but pins can be changed this way.
  package func applied(to policy: TrustPolicy, name: String, host: String) -> TrustPolicy {
    guard let entry = entries[name] ?? entries[host] else { return policy }
    var policy = policy
    if !entry.pins.isEmpty || !entry.leafPins.isEmpty {
      policy.pins = entry.pins
      policy.leafPins = entry.leafPins
      policy.pinsExpire = nil
    }
    policy.pinsExpire = entry.pinsExpire ?? policy.pinsExpire
    policy.pinMode = entry.pinMode ?? policy.pinMode
    return policy
  }

  /// Reads the `upstreams` mapping, from a bundle or from the file that one is made of.
  package static func entries(in document: JSON) throws(Failure) -> [String: Entry] {
    guard let members = document["upstreams"].members else {
      throw .usage("\"upstreams\" must map each upstream's name to its pins.")
    }
    var entries: [String: Entry] = [:]
    for member in members {
      do { entries[member.key] = try Entry(member.value) } catch {
        throw error.within("upstream \(member.key.quoted)")
      }
    }
    return entries
  }
}

extension PinBundle: JSONConvertible {
  package init(_ document: JSON) throws(Failure) {
    guard let serial = document["serial"].integer,
      let expires = document["expires"].string.flatMap({ Timestamp($0) })
    else { throw Failure("it has no serial number or no expiry") }
    self.init(serial: serial, expires: expires, entries: try Self.entries(in: document))
  }

  package var json: JSON {
    let members = entries.sorted { $0.key < $1.key }.map { JSON.Member($0.key, $0.value.json) }
    return ["serial": serial, "expires": expires, "upstreams": JSON.object(members)]
  }
}

extension PinBundle.Entry {
  private static let keys = "pins, leaf_pins, pin_mode or pins_expire"

  fileprivate init(_ document: JSON) throws(Failure) {
    self.init()
    for member in document.members ?? [] {
      let text = member.value.string ?? member.value.text
      switch member.key {
      case "pins": pins = try Self.pins(in: member.value)
      case "leaf_pins": leafPins = try Self.pins(in: member.value)
      case "pin_mode":
        pinMode = TrustPolicy.PinMode(rawValue: text)
        if pinMode == nil { throw .usage("pin_mode is enforce or report, not \(text.quoted).") }
      case "pins_expire":
        pinsExpire = Timestamp(text)
        if pinsExpire == nil { throw .usage("\(text.quoted) is not a date such as 2027-12-01.") }
      default: throw .usage("unknown key \(member.key.quoted). Use \(Self.keys).")
      }
    }
    guard self != Self() else { throw .usage("it changes nothing. Give \(Self.keys).") }
  }

  private static func pins(in value: JSON) throws(Failure) -> [Pin] {
    try (value.array ?? [value]).map { item throws(Failure) in try Pin(item.string ?? item.text) }
  }

  fileprivate var json: JSON {
    let all: JSON = [
      "pins": pins, "leaf_pins": leafPins, "pin_mode": pinMode?.rawValue, "pins_expire": pinsExpire,
    ]
    return .object((all.members ?? []).filter { $0.value != .null && $0.value != .array([]) })
  }
}
