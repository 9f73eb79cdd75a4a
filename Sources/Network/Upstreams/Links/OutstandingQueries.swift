import Forwarding

/// The queries that one connection has carried and not yet seen answered, by their IDs.
///
/// An ID's low bits are its place in the table, and a new ID is chosen to have a free place.
struct OutstandingQueries {
  private struct Slot {
    var id: UInt16
    var ticket: Ticket
  }

  private(set) var count = 0
  /// A power of two of them, at most half full.
  private var slots = [Slot?](repeating: nil, count: 16)
  private var lastID = UInt16.random(in: 0 ... .max)

  var tickets: [Ticket] { slots.compactMap { $0?.ticket } }

  /// Gives a ticket an ID. IDs run through all 65,536 values from a random start before one repeats,
  /// so that a late answer to a forgotten query is not taken for a new one's.
  mutating func add(_ ticket: Ticket) -> UInt16 {
    count += 1
    if count * 2 > slots.count {
      let old = slots
      slots = Array(repeating: nil, count: old.count * 2)
      for case let slot? in old { slots[place(of: slot.id)] = slot }
    }
    repeat { lastID = lastID &* 25173 &+ 13849 } while slots[place(of: lastID)] != nil
    slots[place(of: lastID)] = Slot(id: lastID, ticket: ticket)
    return lastID
  }

  mutating func remove(id: UInt16) -> Ticket? {
    guard slots[place(of: id)]?.id == id else { return nil }
    count -= 1
    return slots[place(of: id)].take()?.ticket
  }

  mutating func removeAll(where isUnwanted: (Ticket) -> Bool) {
    for case let slot? in slots where isUnwanted(slot.ticket) { _ = remove(id: slot.id) }
  }

  private func place(of id: UInt16) -> Int { Int(id) & (slots.count &- 1) }
}
