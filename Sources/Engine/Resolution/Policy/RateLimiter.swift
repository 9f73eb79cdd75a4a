import Primitives
import Synchronization

/// Holds each device to a rate, with a second's worth in a burst, in fixed memory.
///
/// All loops share it, because the kernel spreads one client's queries over them.
final class RateLimiter: Sendable {
  private struct Slot {
    /// A digest of the device.
    var client = 0
    /// When the client will have its whole burst again.
    var paidUntil = Instant(sinceBoot: .zero)
  }

  /// A slot matters only for a second after a query, so these serve far more clients than that.
  private static var slotCount: Int { 4096 }
  private static var ways: Int { 4 }

  private let cost: Interval

  private let slots = Mutex([Slot](repeating: Slot(), count: slotCount))

  init?(rate: Int) {
    guard rate > 0 else { return nil }
    cost = .seconds(1) / rate
  }

  func admits(_ identity: ClientIdentity, at now: Instant) -> Bool {
    let mac = identity.sharesHardwareAddress ? nil : identity.hardwareAddress
    let client =
      identity.configuredName?.hashValue ?? mac?.hashValue
      ?? identity.address.hashValue
    let start = Int(client.magnitude % UInt(Self.slotCount - Self.ways))
    return slots.withLock { slots in
      let ways = start..<start + Self.ways
      // A newcomer takes the slot with the least debt, so no client pays for another's.
      let index =
        ways.first { slots[$0].client == client }
        ?? ways.min { slots[$0].paidUntil < slots[$1].paidUntil } ?? start
      let paidUntil =
        (slots[index].client == client ? max(slots[index].paidUntil, now) : now) + cost
      guard paidUntil - now <= .seconds(1) else { return false }
      slots[index] = Slot(client: client, paidUntil: paidUntil)
      return true
    }
  }
}
