import CPinion
import Glibc

/// Keeps the memory that libcurl frees, for its next transfer.
///
/// libcurl makes about sixty allocations for a query, two of them large, and frees a whole batch's at
/// once. glibc caches seven blocks of a size, and merges the rest only to split them again. An
/// allocator for the whole process is as quick as this pool, but keeps 2 to 5 MB more.
///
/// Every block comes from `malloc`, so any pool, or none, may take it back. A pool holds no more
/// blocks of a size than were in use at once since it was last emptied.
package final class BlockPool {
  /// Before each block. Its 16 bytes keep `malloc`'s alignment.
  private struct Header {
    var capacity: Int
    var next: UnsafeMutablePointer<Header>?
  }

  private typealias Shelves = UnsafeMutablePointer<UnsafeMutablePointer<Header>?>

  /// Room for the largest DNS message, and below the size at which `malloc` maps a block by itself.
  private static var largest: Int { 96 << 10 }
  private static var shelfCount: Int { fit(largest).shelf + 1 }

  private let shelves = Shelves.allocate(capacity: shelfCount)

  package init() { shelves.initialize(repeating: nil, count: Self.shelfCount) }

  deinit {
    empty()
    shelves.deallocate()
  }

  /// Serves this thread's calls of the functions below while `work` runs.
  package func serve<Result>(_ work: () -> Result) -> Result {
    let outer = pinion_thread_value()
    pinion_set_thread_value(shelves)
    defer { withExtendedLifetime(self) { pinion_set_thread_value(outer) } }
    return work()
  }

  package func empty() {
    for shelf in 0..<Self.shelfCount {
      while let block = shelves[shelf] {
        shelves[shelf] = block.pointee.next
        free(block)
      }
    }
  }

  static func allocate(_ size: Int) -> UnsafeMutableRawPointer? {
    guard size >= 0, size <= Int.max - MemoryLayout<Header>.stride else { return nil }
    var capacity = size
    if size <= largest {
      let fit = fit(size)
      if let current, let block = current[fit.shelf] {
        current[fit.shelf] = block.pointee.next
        return UnsafeMutableRawPointer(block + 1)
      }
      capacity = fit.capacity
    }
    return malloc(MemoryLayout<Header>.stride + capacity).map {
      UnsafeMutableRawPointer(
        $0.initializeMemory(as: Header.self, to: .init(capacity: capacity)) + 1)
    }
  }

  static func release(_ memory: UnsafeMutableRawPointer?) {
    guard let block = memory.map(header) else { return }
    guard let current, block.pointee.capacity <= largest else { return free(block) }
    let shelf = fit(block.pointee.capacity).shelf
    block.pointee.next = current[shelf]
    current[shelf] = block
  }

  static func resize(_ memory: UnsafeMutableRawPointer?, to size: Int) -> UnsafeMutableRawPointer? {
    guard let memory else { return allocate(size) }
    let capacity = header(of: memory).pointee.capacity
    if size >= 0, size <= capacity { return memory }
    guard let larger = allocate(size) else { return nil }
    larger.copyMemory(from: memory, byteCount: capacity)
    release(memory)
    return larger
  }

  private static var current: Shelves? {
    pinion_thread_value()?.assumingMemoryBound(to: Shelves.Pointee.self)
  }

  private static func header(of memory: UnsafeMutableRawPointer) -> UnsafeMutablePointer<Header> {
    memory.assumingMemoryBound(to: Header.self) - 1
  }

  /// Sizes rise by 16 bytes up to 128, and from there by a quarter of each power of two.
  private static func fit(_ size: Int) -> (shelf: Int, capacity: Int) {
    let last = max(size, 1) &- 1
    let shift = max(Int.bitWidth &- last.leadingZeroBitCount &- 3, 4)
    let step = last &>> shift
    return ((shift &- 4) &* 4 &+ step, (step &+ 1) &<< shift)
  }
}
