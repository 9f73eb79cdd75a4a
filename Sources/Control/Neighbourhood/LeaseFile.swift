import Primitives
import Resolution
import Settings

/// The leases in a DHCP server's file: dnsmasq's, or Kea's CSV. The content tells which it is.
struct LeaseFile: Sendable {
  struct Entry: Sendable {
    var lease: Neighbourhood.Lease
    /// In seconds since 1970, or `Int.max` for never.
    var expiry: Int
  }

  /// In one file, ten times the leases that dnsmasq gives out by default.
  static let leaseLimit = 10_000
  /// On a router without a clock, dnsmasq writes a lease's length in place of its end.
  private static let leaseLengths = 120...366 * 86_400
  private static let keaColumns = ["address", "hwaddr", "valid_lifetime", "expire", "hostname"]
  /// Kea's states "assigned" and "registered". The others are declined, reclaimed and released.
  private static let keaStatesInUse = [0, 4]
  private static let keaDelegatedPrefix = "2"

  private(set) var entries: [IPAddress: Entry] = [:]
  private(set) var isKea = false

  /// Reads lines, each of which replaces what earlier ones said of its address.
  mutating func add(_ text: String) throws(Failure) {
    var columns: [String: Int]?
    var number = 0
    var rest = text[...]
    while !rest.isEmpty {
      let end = rest.firstIndex(where: \.isLineBreak) ?? rest.endIndex
      let line = rest[..<end].trimmed
      rest = rest[end...].dropFirst()
      number += 1
      if line.isEmpty || line.hasPrefix("#") { continue }
      if let header = Self.keaHeader(line) {
        columns = header
        isKea = true
        continue
      }
      guard columns.map({ addKea(line, columns: $0) }) ?? addDnsmasq(line) else {
        let expected = columns == nil ? "one of dnsmasq's leases, or Kea's header" : "a lease"
        throw Failure("line \(number) is not \(expected)")
      }
      guard entries.count <= Self.leaseLimit else {
        throw Failure("it has more than \(Self.leaseLimit) leases")
      }
    }
  }

  /// `EXPIRY MAC ADDRESS NAME CLIENT-ID`. An IPv6 lease has an IAID in place of the MAC.
  private mutating func addDnsmasq(_ line: String) -> Bool {
    let fields = line.split(whereSeparator: \.isWhitespace)
    if ["duid", "vendorclass", "agent-info"].contains(fields[0]) { return true }
    guard fields.count >= 5, let end = Int(fields[0]), end >= 0, let address = IPAddress(fields[2])
    else { return false }
    let mac = HardwareAddress(fields[1])
    // Other hardware than Ethernet has its type and a hyphen in front.
    guard mac != nil || !address.isVersion4 || fields[1].dropFirst(2).first == "-" else {
      return false
    }
    let name = String(learntName: fields[3..<fields.count - 1].joined(separator: " "))
    entries[address] = Entry(
      lease: .init(address: address, hardwareAddress: mac, name: name),
      expiry: end == 0 || Self.leaseLengths.contains(end) ? .max : end)
    return true
  }

  /// The position of each column, if the line is Kea's header.
  private static func keaHeader(_ line: String) -> [String: Int]? {
    guard line.contains(",") else { return nil }
    let names = line.fields(",").map { $0.trimmed.lowercased() }
    guard keaColumns.allSatisfy(names.contains) else { return nil }
    return Dictionary(zip(names, names.indices)) { first, _ in first }
  }

  private mutating func addKea(_ line: String, columns: [String: Int]) -> Bool {
    let fields = line.fields(",")
    guard columns.values.allSatisfy(fields.indices.contains) else { return false }
    func field(_ name: String) -> String? { columns[name].map { fields[$0].trimmed } }
    guard let address = field("address").flatMap({ IPAddress($0) }),
      let lifetime = field("valid_lifetime").flatMap({ UInt32($0) }),
      let end = field("expire").flatMap({ Int($0) }), let state = Int(field("state") ?? "0")
    else { return false }
    if field("lease_type") == Self.keaDelegatedPrefix { return true }
    guard lifetime > 0, Self.keaStatesInUse.contains(state) else {
      entries[address] = nil
      return true
    }
    let lease = Neighbourhood.Lease(
      address: address, hardwareAddress: field("hwaddr").flatMap { HardwareAddress($0) },
      name: field("hostname").flatMap { String(learntName: Self.unescaped($0)) })
    entries[address] = Entry(lease: lease, expiry: lifetime == .max ? .max : end)
    return true
  }

  /// Kea writes a comma as `&#x2c`, and an ampersand likewise.
  private static func unescaped(_ field: String) -> String {
    let parts = field.fields("&")
    return parts.dropFirst().reduce(into: String(parts[0])) { text, part in
      if part.hasPrefix("#x"), let byte = UInt8(part.dropFirst(2).prefix(2), radix: 16) {
        text += String(Unicode.Scalar(byte)) + part.dropFirst(4)
      } else {
        text += "&" + part
      }
    }
  }
}

extension String {
  /// A name that a device has chosen for itself, if it is fit to show and to type. One that has
  /// control characters, or would pass for an address or for `device:NAME`, is not.
  init?(learntName text: String) {
    var name = text.trimmed.unicodeScalars[...]
    if name.last == "." { name.removeLast() }
    if name.count > DeviceLabel.longest { name = name.prefix { $0 != "." } }
    let bounded = String(name.prefix(DeviceLabel.longest))
    guard case .named(let label) = try? ClientMatcher(parsing: bounded) else { return nil }
    self = label.description
  }
}

extension Character {
  /// Not `isNewline`, which also takes characters that a device could put in its name.
  fileprivate var isLineBreak: Bool { self == "\n" || self == "\r\n" || self == "\r" }
}
