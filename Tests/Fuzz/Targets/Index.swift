import Filtering
import Primitives
import Settings
import TextTools

/// The input is a list, a zero byte, and edits to the list's index: two bytes of offset from its end
/// and one to store there. So the corpus outlives a change of format.
///
/// The damaged index is refused. Given a correct checksum it may be opened, and may give wrong
/// verdicts, but it is safe to search, in memory and on disk.
func checkIndex(_ input: [UInt8]) throws -> Bool {
  let text = input.prefix { $0 != 0 }
  let options = ListSource(source: "", trusted: true)
  guard let whole = try compile(MemoryStore(Array(text)), options: options) else { return false }
  var index = whole
  for edit in stride(from: text.count + 1, to: input.count - 2, by: 3) {
    index[index.count - 1 - Int(input.span.uint16(at: edit)) % index.count] = input[edit + 2]
  }
  // CRC-32 promises to notice damage that lies within 32 bits.
  let changes = index.indices.filter { index[$0] != whole[$0] }
  if let first = changes.first, changes.allSatisfy({ $0 < first + 4 }) {
    let opened = try? CompiledList(opening: MemoryStore(index))
    try require(opened == nil, "a damaged index is refused")
  }

  var checksum = Checksum()
  checksum.add(index.span.extracting(droppingLast: 8))
  var sealed = ByteBuffer()
  sealed.append(index.span.extracting(droppingLast: 8))
  sealed.append(bigEndian: checksum.bits)
  guard let list = try? CompiledList(opening: Disk(Array(sealed.span))) else {
    try require(!changes.isEmpty, "an undamaged index opens")
    return false
  }
  for budget in [0, Filter.usualBudget] {
    let filter = try Filter(
      lists: [("one", list), ("two", list)], selections: [ListSelection(lists: [0, 1])],
      budget: budget)
    _ = try verdicts(of: filter, on: names(in: text))
    _ = try? filter.uniqueRules()
  }
  return !changes.isEmpty
}

/// A filter keeps all of a `MemoryStore` at hand, but reads any other store a bucket at a time.
private final class Disk: ByteStore {
  private let memory: MemoryStore

  init(_ bytes: [UInt8]) { memory = MemoryStore(bytes) }

  var count: Int { memory.count }

  func append(_ bytes: Span<UInt8>) { memory.append(bytes) }
  func share(_ range: Range<Int>) throws(Failure) -> SharedBytes { try memory.share(range) }
  func releasePages(of bytes: SharedBytes) {}

  func read(_ range: Range<Int>, into buffer: inout ByteBuffer) throws(Failure) {
    try memory.read(range, into: &buffer)
  }
}
