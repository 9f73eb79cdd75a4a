import Primitives
import Resolution
import Settings

/// The devices seen, with the queries that each has sent since they were last stored.
final class DeviceTable {
  final class Entry {
    var device: SeenDevice
    /// Its key in the database, once it is stored.
    var number: Int?
    var isChanged = false
    var counts = QueryCounts()

    init(_ device: SeenDevice, number: Int? = nil) {
      self.device = device
      self.number = number
    }
  }

  /// A stored device that has left the table. Its totals go to `heir`, if it has one.
  struct Removal {
    var number: Int
    var heir: Int?
    var firstSeen: Timestamp
  }

  static let capacity = 1024
  /// How long after an address's first query its MAC may become known: the kernel asks three times,
  /// a second apart.
  static let recognitionDelay = Interval.seconds(5)
  private static let memoLimit = 4096

  private(set) var entries: [ClientMatcher: Entry] = [:]
  private(set) var directory = DeviceDirectory.empty
  var removals: [Removal] = []
  /// By a hash of the address and the tag, because asking the directory allocates.
  private var memo: [UInt64: Entry] = [:] { didSet { latest = nil } }
  /// The last of `memo` that was used. A device's queries come in bursts.
  private var latest: (key: UInt64, entry: Entry)?
  private let hash = SeededHash(seed: .random(in: 0...UInt64.max))

  func replaceAll(with stored: [Entry], at now: Timestamp) {
    entries = Dictionary(stored.map { ($0.device.id, $0) }) { first, _ in first }
    removals = []
    memo = [:]
    reconcile(at: now)
  }

  func adopt(_ next: DeviceDirectory, at now: Timestamp) {
    directory = next
    memo.removeAll(keepingCapacity: true)
    reconcile(at: now)
  }

  /// Allocates nothing for a client that has asked since the directory changed.
  func count(_ address: IPAddress, tag: Span<UInt8>, isBlocked: Bool, at time: Timestamp) {
    count(entry(for: address, tag: tag, at: time), from: address, isBlocked: isBlocked, at: time)
  }

  private func entry(for address: IPAddress, tag: Span<UInt8>, at time: Timestamp) -> Entry {
    let addressKey = hash(address.high, address.low)
    let key = tag.isEmpty ? addressKey : hash(tag, salt: addressKey)
    if let latest, latest.key == key { return latest.entry }
    if let entry = memo[key] {
      latest = (key, entry)
      return entry
    }
    let client = ClientIdentity(address: address, device: DeviceName(String(decoding: tag)))
    let entry = entry(for: directory.device(of: client), at: time)
    entry.device.tag = client.device?.description ?? entry.device.tag
    if memo.count >= Self.memoLimit { memo.removeAll(keepingCapacity: true) }
    memo[key] = entry
    return entry
  }

  /// Counts a row of the log, for the device that it had at the time.
  func count(_ row: LogEntry) {
    guard let address = row.client else { return }
    let isBlocked = row.result == .blocked
    guard let id = row.deviceID.flatMap({ try? ClientMatcher(parsing: $0) }) else {
      let tag = Array((row.tag ?? "").utf8)
      let entry = entry(for: address, tag: tag.span, at: row.time)
      // A row with a tag is found by that, and its address may be a whole household's.
      if tag.isEmpty, entry.device.id.address == nil { entry.device.inherit([address.description]) }
      return count(entry, from: address, isBlocked: isBlocked, at: row.time)
    }
    let entry = entries[id] ?? insert(id, at: row.time)
    entry.device.name = entry.device.name ?? row.deviceName
    if case .hardwareAddress(let mac) = id { entry.device.hardwareAddress = mac }
    count(entry, from: address, isBlocked: isBlocked, at: row.time)
  }

  /// Gives each device its present name, and merges those that the directory now knows better.
  func reconcile(at now: Timestamp) {
    guard directory !== DeviceDirectory.empty else { return }
    for entry in Array(entries.values) {
      guard let device = presentIdentity(of: entry.device) else { continue }
      if device.id == entry.device.id {
        update(entry, from: device)
      } else {
        entries[entry.device.id] = nil
        merge(entry, into: self.entry(for: device, at: entry.device.lastSeen), at: now)
      }
    }
  }

  func remove(_ entry: Entry, heir: Int? = nil) {
    entries[entry.device.id] = nil
    if !memo.isEmpty { memo.removeAll(keepingCapacity: true) }
    guard let number = entry.number else { return }
    removals.append(Removal(number: number, heir: heir, firstSeen: entry.device.firstSeen))
  }

  private func count(_ entry: Entry, from address: IPAddress, isBlocked: Bool, at time: Timestamp) {
    entry.counts.queries &+= 1
    if isBlocked { entry.counts.blocked &+= 1 }
    entry.isChanged = true
    let isLatest = time >= entry.device.lastSeen
    if isLatest { entry.device.lastSeen = time }
    if time < entry.device.firstSeen { entry.device.firstSeen = time }
    if entry.device.addresses.first != address { entry.device.note(address, isLatest: isLatest) }
  }

  private func entry(for device: Device, at time: Timestamp) -> Entry {
    let entry = entries[device.id] ?? insert(device.id, at: time)
    update(entry, from: device)
    return entry
  }

  /// A full table gives up a quarter at once, so that a flood sorts it seldom and newcomers have
  /// time to earn their place.
  private func insert(_ id: ClientMatcher, at time: Timestamp) -> Entry {
    if entries.count >= Self.capacity {
      let ranked = entries.values.map { ($0.device.priority(at: time), $0.device.lastSeen, $0) }
        .sorted { ($0.0, $0.1) < ($1.0, $1.1) }
      for (_, _, entry) in ranked.prefix(Self.capacity / 4) { remove(entry) }
    }
    let entry = Entry(SeenDevice(id: id, firstSeen: time, lastSeen: time))
    entries[id] = entry
    return entry
  }

  private func update(_ entry: Entry, from device: Device) {
    let before = entry.device
    entry.device.name = device.name ?? before.name
    entry.device.hardwareAddress = device.hardwareAddress ?? before.hardwareAddress
    // A configured name may have changed its case.
    if before.isConfigured, device.id.idText != before.id.idText {
      entry.device.id = device.id
      entry.device.inherit([before.id.idText])
      entry.isChanged = true
    }
    if entry.device != before { entry.isChanged = true }
  }

  /// What the directory says of a device that may be asleep, or have lost its addresses to others.
  private func presentIdentity(of seen: SeenDevice) -> Device? {
    let kept = seen.addresses.first {
      seen.hardwareAddress == nil || seen.hardwareAddress == directory.hardwareAddress(of: $0)
    }
    var client = ClientIdentity(
      address: kept ?? .anyVersion6, hardwareAddress: seen.hardwareAddress)
    guard case .named(let name) = seen.id else { return directory.device(of: client) }
    client.configuredName = name.digest
    var device = directory.device(of: client)
    if device.id == seen.id {
      device.hardwareAddress = seen.hardwareAddress
      return device
    }
    // The configuration has renamed or dropped it. An address alone is too little to inherit it.
    client.configuredName = nil
    client.device = seen.tag.flatMap { DeviceName($0) }
    device = directory.device(of: client)
    return device.id.address == nil ? device : nil
  }

  private func merge(_ old: Entry, into heir: Entry, at now: Timestamp) {
    if heir.number == nil { heir.number = old.number.take() }
    remove(old, heir: heir.number)
    heir.counts.add(old.counts)
    heir.isChanged = true
    var device = heir.device
    let isLatest = old.device.lastSeen > device.lastSeen
    for address in isLatest ? old.device.addresses.reversed() : old.device.addresses {
      device.note(address, isLatest: isLatest)
    }
    if !old.device.isConfigured { device.name = device.name ?? old.device.name }
    device.tag = device.tag ?? old.device.tag
    device.firstSeen = min(device.firstSeen, old.device.firstSeen)
    device.lastSeen = max(device.lastSeen, old.device.lastSeen)
    // The rows of an address that has only just appeared are corrected instead.
    if old.device.id.address == nil || now - old.device.firstSeen > Self.recognitionDelay {
      device.inherit(old.device.rowIDs)
    }
    heir.device = device
  }
}

extension DeviceDirectory {
  package func hardwareAddress(of address: IPAddress) -> HardwareAddress? {
    var client = ClientIdentity(address: address)
    identify(&client)
    return client.hardwareAddress
  }
}
