import Primitives

/// Finds places in an array by their elements' hashes, with linear probing.
///
/// The hashes are kept here, so a miss reads one cache line and no element.
struct HashIndex {
  private struct Slot {
    var hash: UInt32 = 0
    var place: Int32 = -1

    var isEmpty: Bool { place < 0 }
  }

  /// A power of two, and at most half full.
  private var slots = [Slot](repeating: Slot(), count: 16)
  private var count = 0

  /// A search among the places with one hash. A closure would copy the question that it compares.
  struct Candidates {
    fileprivate let hash: UInt32
    fileprivate var position: Int
  }

  func candidates(hash: UInt32) -> Candidates { Candidates(hash: hash, position: Int(hash)) }

  @inline(always)
  func next(of candidates: inout Candidates) -> Int? {
    while true {
      let slot = slots[wrapped(candidates.position)]
      guard !slot.isEmpty else { return nil }
      candidates.position &+= 1
      if slot.hash == candidates.hash { return Int(slot.place) }
    }
  }

  func prefetch(hash: UInt32) { slots.prefetch(at: wrapped(Int(hash))) }

  mutating func insert(_ place: Int, hash: UInt32) {
    count += 1
    if count * 2 > slots.count {
      let larger = [Slot](repeating: Slot(), count: slots.count * 2)
      for slot in exchange(&slots, with: larger) where !slot.isEmpty { add(slot) }
    }
    add(Slot(hash: hash, place: Int32(place)))
  }

  mutating func move(_ place: Int, to other: Int, hash: UInt32) {
    if let position = position(of: place, hash: hash) {
      slots[position].place = Int32(other)
    }
  }

  mutating func remove(_ place: Int, hash: UInt32) {
    guard var hole = position(of: place, hash: hash) else { return }
    count -= 1
    // Each later slot that had to pass the hole moves into it, so that no search stops early.
    var next = wrapped(hole &+ 1)
    while !slots[next].isEmpty {
      if wrapped(next &- Int(slots[next].hash)) >= wrapped(next &- hole) {
        slots[hole] = slots[next]
        hole = next
      }
      next = wrapped(next &+ 1)
    }
    slots[hole] = Slot()
  }

  private func wrapped(_ position: Int) -> Int { position & (slots.count &- 1) }

  private func position(of place: Int, hash: UInt32) -> Int? {
    var candidates = candidates(hash: hash)
    while let found = next(of: &candidates) {
      if found == place { return wrapped(candidates.position &- 1) }
    }
    return nil
  }

  private mutating func add(_ slot: Slot) {
    var position = wrapped(Int(slot.hash))
    while !slots[position].isEmpty { position = wrapped(position &+ 1) }
    slots[position] = slot
  }
}
