import DNSWire
import Primitives
import Resolution
import Settings

/// The last time that a name was blocked for a device.
package struct RecentBlock: Sendable {
  package var time: Timestamp
  package var name: CompactName
  package var type = RecordType.a
  package var cause = Cause.listRule
  /// What `cause` is about, where that is not the name asked.
  package var subject: CompactName?
  /// What the client called itself, over DoT or DoH.
  package var tag: DeviceName?
}

/// Each device's latest blocked names, for self-service. The log's rows would not do: on a busy
/// network, those in memory cover only seconds.
struct RecentBlocks {
  static let window = Interval.minutes(15)
  static let namesPerDevice = 100
  static let nameLimit = 2500
  static let deviceLimit = 256

  /// By `Device.id`, oldest first.
  private var byDevice: [ClientMatcher: [RecentBlock]] = [:]
  private(set) var count = 0

  mutating func add(_ batch: QueryBatch, directory: DeviceDirectory) {
    var untagged: [IPAddress: ClientMatcher] = [:]
    batch.forEachRecord { record in
      guard record.result == .blocked, let address = record.client,
        let name = batch.name(at: record.name)
      else { return }
      let tag = DeviceName(String(decoding: batch.bytes[record.device], as: UTF8.self))
      let known = tag == nil ? untagged[address] : nil
      let device = known ?? directory.device(of: ClientIdentity(address: address, device: tag)).id
      if tag == nil { untagged[address] = device }
      let block = RecentBlock(
        time: record.time, name: CompactName(name), type: record.type, cause: record.cause,
        subject: batch.name(at: record.alias).map(CompactName.init), tag: tag)
      add(block, for: device)
    }
  }

  /// When there is no room, the device with the most names loses one, so that none can crowd out
  /// another.
  mutating func add(_ block: RecentBlock, for device: ClientMatcher) {
    var own = remove(device)
    own.removeAll { $0.name == block.name || block.time - $0.time >= Self.window }
    own.append(block)
    if own.count > Self.namesPerDevice { own.removeFirst() }
    if byDevice.count >= Self.deviceLimit { removeQuietestDevice() }
    byDevice[device] = own
    count += own.count
    if count > Self.nameLimit { removeFromBusiestDevice() }
  }

  /// Newest first, with the blocks of its addresses from before they were known to be the device's.
  func blocks(of device: ClientMatcher, directory: DeviceDirectory, at now: Timestamp)
    -> [RecentBlock]
  {
    let own = byDevice.filter { id, _ in
      id == device || id.address.map { directory.device(of: .init(address: $0)).id } == device
    }
    let recent = own.values.flatMap { $0.reversed() }.filter { now - $0.time < Self.window }
    var seen: Set<CompactName> = []
    let distinct = recent.sorted { $0.time > $1.time }.filter { seen.insert($0.name).inserted }
    return Array(distinct.prefix(Self.namesPerDevice))
  }

  @discardableResult
  private mutating func remove(_ device: ClientMatcher) -> [RecentBlock] {
    let blocks = byDevice.removeValue(forKey: device) ?? []
    count -= blocks.count
    return blocks
  }

  private mutating func removeQuietestDevice() {
    let latest = byDevice.compactMapValues { $0.last?.time }
    if let quietest = latest.min(by: { $0.value < $1.value }) { remove(quietest.key) }
  }

  private mutating func removeFromBusiestDevice() {
    guard let busiest = byDevice.max(by: { $0.value.count < $1.value.count })?.key else { return }
    // A new array, since the old one would keep its capacity.
    byDevice[busiest] = byDevice[busiest].map { Array($0.dropFirst()) }
    count -= 1
  }
}
