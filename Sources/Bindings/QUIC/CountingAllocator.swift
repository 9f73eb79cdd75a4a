import CPinion
import CQUIC
import Glibc

/// `malloc` for one connection's ngtcp2 and nghttp3, with a count of what they hold. A server decides
/// much of that, by what it sends out of order and by what it never acknowledges.
final class CountingAllocator {
  private typealias Pointer = UnsafeMutableRawPointer

  let forQUIC = UnsafeMutablePointer<ngtcp2_mem>.allocate(capacity: 1)
  let forHTTP3 = UnsafeMutablePointer<nghttp3_mem>.allocate(capacity: 1)
  private let counter = UnsafeMutablePointer<Int>.allocate(capacity: 1)

  init() {
    counter.initialize(to: 0)
    let functions = ngtcp2_mem(
      user_data: counter,
      malloc: { size, counter in CountingAllocator.add(malloc(size), to: counter) },
      free: { block, counter in
        CountingAllocator.adjust(counter, by: -malloc_usable_size(block))
        free(block)
      },
      calloc: { count, size, counter in CountingAllocator.add(calloc(count, size), to: counter) },
      realloc: { block, size, counter in
        let before = malloc_usable_size(block)
        let moved = realloc(block, size)
        if moved != nil || size == 0 { CountingAllocator.adjust(counter, by: -before) }
        return CountingAllocator.add(moved, to: counter)
      })
    forQUIC.initialize(to: functions)
    forHTTP3.initialize(
      to: nghttp3_mem(
        user_data: counter, malloc: functions.malloc, free: functions.free,
        calloc: functions.calloc, realloc: functions.realloc))
  }

  deinit {
    forQUIC.deallocate()
    forHTTP3.deallocate()
    counter.deallocate()
  }

  var heldBytes: Int { counter.pointee }

  private static func add(_ block: Pointer?, to counter: Pointer?) -> Pointer? {
    adjust(counter, by: malloc_usable_size(block))
    return block
  }

  private static func adjust(_ counter: Pointer?, by change: Int) {
    counter?.assumingMemoryBound(to: Int.self).pointee += change
  }
}
