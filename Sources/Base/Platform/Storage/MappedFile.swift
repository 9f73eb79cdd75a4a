import Glibc
import Primitives

/// Part of a file, mapped read-only. Pages that are touched count as resident memory. The file must
/// never be rewritten in place: reading past a new end kills the process.
package final class MappedFile: @unchecked Sendable {
  private let mapping: UnsafeMutableRawBufferPointer
  private let skipped: Int

  package init(_ file: File, range: Range<Int>) throws(Failure) {
    guard range.lowerBound >= 0, range.upperBound <= file.status.size else {
      throw Failure("\(file.path.printable) is cut off")
    }
    skipped = range.lowerBound % sysconf(Int32(_SC_PAGESIZE))
    let length = skipped + range.count
    let start = mmap(
      nil, max(length, 1), PROT_READ, MAP_SHARED, file.descriptor.number, range.lowerBound - skipped
    )
    guard start != MAP_FAILED else {
      throw SystemError.last.failure(to: "map \(file.path.printable)")
    }
    mapping = UnsafeMutableRawBufferPointer(start: start, count: length)
  }

  /// The mapped bytes, which keep this mapping alive.
  package var sharedBytes: SharedBytes { SharedBytes(span, owner: self) }

  deinit { munmap(mapping.baseAddress, max(mapping.count, 1)) }

  package var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get {
      let bytes = UnsafeRawBufferPointer(rebasing: mapping[skipped...])
      return _overrideLifetime(Span<UInt8>(_unsafeBytes: bytes), borrowing: self)
    }
  }

  /// Gives the pages back to the kernel's cache. They return when they are next read.
  package func releasePages() { madvise(mapping.baseAddress, mapping.count, MADV_DONTNEED) }
}
