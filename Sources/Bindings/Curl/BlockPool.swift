import CPinion
import CPrefetch
import Glibc

/// Keeps the memory that libcurl frees, for its next transfer.
///
/// libcurl makes about seventy allocations for a query, two of them large, and frees a whole batch's
/// at once. glibc caches seven blocks of a size, and merges the rest only to split them again. An
/// allocator for the whole process is as quick as this pool, but keeps 2 to 5 MB more.
///
/// No block belongs to a pool, so any pool, or none, may take it back. A pool holds little more
/// of a size than was in use at once since it was last emptied.
final class BlockPool {
  private let lists = UnsafeMutablePointer<FreeLists>.allocate(capacity: 1)

  init() { lists.initialize(to: FreeLists()) }

  deinit {
    empty()
    lists.deallocate()
  }

  /// Serves this thread's calls of the functions below while `work` runs.
  func serve<Result>(_ work: () -> Result) -> Result {
    let outer = pinion_thread_value()
    pinion_set_thread_value(lists)
    defer { withExtendedLifetime(self) { pinion_set_thread_value(outer) } }
    return work()
  }

  func empty() { lists.pointee.empty() }

  @inline(always)
  static func allocate(_ size: Int) -> UnsafeMutableRawPointer? {
    guard size >= 0, size <= Int.max - MemoryLayout<Header>.stride else { return nil }
    var capacity = size
    if size <= FreeLists.largest {
      let fit = FreeLists.fit(size)
      if let block = current?.pointee.take(from: fit.sizeClass) { return .init(block + 1) }
      capacity = fit.capacity
    }
    return Block.make(capacity: capacity).map { .init($0 + 1) }
  }

  @inline(always)
  static func release(_ memory: UnsafeMutableRawPointer?) {
    guard let block = memory.map(header) else { return }
    if let current { current.pointee.add(block) } else { block.destroy() }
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

  private static var current: UnsafeMutablePointer<FreeLists>? {
    pinion_thread_value()?.assumingMemoryBound(to: FreeLists.self)
  }

  private static func header(of memory: UnsafeMutableRawPointer) -> Block {
    memory.assumingMemoryBound(to: Header.self) - 1
  }
}

/// Before each block. Its 16 bytes keep `malloc`'s alignment.
private struct Header {
  var capacity: Int
  var next: Block?
}

private typealias Block = UnsafeMutablePointer<Header>

extension Block {
  /// Each request has two buffers of at least this size, of which it writes little. That costs nothing
  /// only if they are made of fresh pages, which `malloc` does not promise.
  private static var smallestMapped: Int { 16 << 10 }

  fileprivate static func make(capacity: Int) -> Block? {
    let size = MemoryLayout<Header>.stride + capacity
    let memory = capacity < smallestMapped ? malloc(size) : map(size)
    return memory?.initializeMemory(as: Header.self, to: Header(capacity: capacity))
  }

  /// Blocks start at different places in their first page, or all would compete for a few lines of the
  /// processor's cache.
  private static func map(_ size: Int) -> UnsafeMutableRawPointer? {
    let offset = Int.random(in: 0..<48) * 64
    let start = mmap(nil, offset + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    return start == MAP_FAILED ? nil : start?.advanced(by: offset)
  }

  fileprivate func destroy() {
    guard pointee.capacity >= Self.smallestMapped else { return free(self) }
    let offset = Int(bitPattern: self) & 4095
    munmap(
      UnsafeMutableRawPointer(self) - offset,
      offset + MemoryLayout<Header>.stride + pointee.capacity)
  }
}

private struct FreeLists {
  /// Room for the largest DNS message.
  static var largest: Int { 96 << 10 }

  /// A list of blocks for each size up to `largest`.
  private var heads = InlineArray<38, Block?>(repeating: nil)
  /// A freed block has usually left the processor's cache. It waits here while its header loads.
  private var arrivals = InlineArray<8, Block?>(repeating: nil)
  private var oldest = 0

  /// Sizes rise by 64 bytes up to 512, and from there by a quarter of each power of two.
  static func fit(_ size: Int) -> (sizeClass: Int, capacity: Int) {
    let last = max(size, 1) &- 1
    let shift = max(Int.bitWidth &- last.leadingZeroBitCount &- 3, 6)
    let step = last &>> shift
    return ((shift &- 6) &* 4 &+ step, (step &+ 1) &<< shift)
  }

  mutating func take(from sizeClass: Int) -> Block? {
    guard let block = heads[sizeClass] else { return nil }
    heads[sizeClass] = block.pointee.next
    pinion_prefetch(block.pointee.next)
    return block
  }

  mutating func add(_ arrival: Block) {
    pinion_prefetch(arrival)
    let loaded = arrivals[oldest]
    arrivals[oldest] = arrival
    oldest = (oldest &+ 1) & (arrivals.count &- 1)
    guard let loaded else { return }
    guard loaded.pointee.capacity <= Self.largest else { return loaded.destroy() }
    let sizeClass = Self.fit(loaded.pointee.capacity).sizeClass
    loaded.pointee.next = heads[sizeClass]
    heads[sizeClass] = loaded
  }

  mutating func empty() {
    for index in arrivals.indices { arrivals[index].take()?.destroy() }
    for sizeClass in heads.indices {
      while let block = take(from: sizeClass) { block.destroy() }
    }
  }
}
