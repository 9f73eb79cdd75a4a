import DNSWire
import Filtering
import Primitives
import Settings

extension SettingsBuilder {
  func domain(_ text: some StringProtocol) -> CompactName? {
    if let name = Name(listed: text) { return CompactName(name) }
    omit("the name \(text.quoted)", "it is not a domain name.")
    return nil
  }

  /// `target` is an address, or a name for a CNAME. `name` may start with `*.`.
  func addRecord(_ name: String, _ target: String, ttl: Int? = nil) {
    let isWildcard = name.hasPrefix("*.")
    let data =
      IPAddress(target).map { RecordData($0) }
      ?? Name(listed: target).map { RecordData(type: .cname, target: $0) }
    guard let data, let owner = Name(listed: name.dropFirst(isWildcard ? 2 : 0)) else {
      return omit(
        "the record \("\(name) \(target)".quoted)", "it needs a name, and an address or name.")
    }
    var record = LocalRecord(owner, data)
    record.isWildcard = isWildcard
    if let ttl, let seconds = Int32(exactly: ttl), seconds >= 0 { record.ttl = UInt32(seconds) }
    settings.records.append(record)
  }

  /// Answers for a domain and for every name below it.
  func addRecords(under domain: String, _ target: String, ttl: Int? = nil) {
    addRecord(domain, target, ttl: ttl)
    addRecord("*." + domain, target, ttl: ttl)
  }

  /// Reads `ADDRESS NAME…` lines. A machine's own file has loopback and multicast lines, which
  /// are of no use to other devices.
  func addHosts(_ lines: [String], withLoopback: Bool) {
    for words in lines.map(\.words) where !words.isEmpty {
      guard let address = IPAddress(ignoringZone: words[0]), words.count > 1 else {
        omit(
          "the hosts line \(words.joined(separator: " ").quoted)", "it needs an address and a name."
        )
        continue
      }
      guard withLoopback || !(address.isLoopback || words[1].hasPrefix("ip6-")) else { continue }
      for name in words.dropFirst() { addRecord(name, address.description) }
    }
  }

  /// `lan` stays local by itself, so it is written only if short names are to be found in it.
  func setLocalDomain(_ name: String?, expandsNames: Bool = false) {
    guard let name, name != "lan" || expandsNames else { return }
    settings.localDomain = domain(name)
  }
}
