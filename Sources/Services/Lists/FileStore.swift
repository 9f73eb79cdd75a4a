import Filtering
import Glibc
import Platform
import Primitives

/// A list's text or index in a file.
final class FileStore: ByteStore {
  let file: File

  init(_ file: File) { self.file = file }

  var count: Int { file.status.size }

  func append(_ bytes: Span<UInt8>) throws(Failure) { try file.write(bytes) }

  func read(_ range: Range<Int>, into buffer: inout ByteBuffer) throws(Failure) {
    var offset = range.lowerBound
    while offset < range.upperBound {
      let count = try file.read(into: &buffer, limit: range.upperBound - offset, at: offset)
      guard count > 0 else { throw Failure("\(file.path.printable) shrank while it was read") }
      offset += count
    }
  }

  func share(_ range: Range<Int>) throws(Failure) -> SharedBytes {
    guard !range.isEmpty else { return SharedBytes(copying: Span()) }
    let mapping = try MappedFile(file, range: range)
    return SharedBytes(mapping.span, owner: mapping)
  }

  func release(_ bytes: SharedBytes, canBeZeroed: Bool) {
    guard let mapping = bytes.owner as? MappedFile else { return }
    guard canBeZeroed else { return mapping.releasePages() }
    // Pages of the file would come back, sixteen at a time, with every query that still reads
    // them. Pages of zeros that are only ever read cost nothing.
    bytes.span.withUnsafeBytes { memory in
      let skipped = Int(bitPattern: memory.baseAddress) % sysconf(Int32(_SC_PAGESIZE))
      let start = UnsafeMutableRawPointer(mutating: memory.baseAddress?.advanced(by: -skipped))
      _ = mmap(start, skipped + memory.count, PROT_READ, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0)
    }
  }
}
