import Filtering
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
    return try MappedFile(file, range: range).sharedBytes
  }

  func releasePages(of bytes: SharedBytes) { (bytes.owner as? MappedFile)?.releasePages() }
}
