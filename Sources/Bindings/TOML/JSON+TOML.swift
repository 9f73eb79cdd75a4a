import CTOML
import Primitives
import TextTools

extension JSON {
  /// toml++ recurses once for each part of a dotted key, without a limit of its own.
  private static let keyDotLimit = 4000

  /// Reads a TOML document. Its tables come out sorted by key. The caller bounds its size.
  package init(toml text: String) throws(Failure) {
    let bytes = Array(text.utf8)
    guard Self.keyDots(in: bytes) <= Self.keyDotLimit else {
      throw .usage("not valid TOML: its keys have more than \(Self.keyDotLimit) dots")
    }
    var outcome = (text: "", errorLine: 0)
    withUnsafeMutablePointer(to: &outcome) { outcome in
      pinion_toml_to_json(bytes, bytes.count, outcome) { context, result, errorLine in
        let outcome = context?.assumingMemoryBound(to: (text: String, errorLine: Int).self)
        outcome?.pointee = (result.map { String(cString: $0) } ?? "", errorLine)
      }
    }
    guard outcome.errorLine == 0 else {
      throw .usage("not valid TOML at line \(outcome.errorLine): \(outcome.text.printable)")
    }
    do { try self.init(parsing: Array(outcome.text.utf8)) } catch { throw .usage(error.message) }
  }

  /// An upper bound: a key stands in a table's header, or before an equals sign on its line.
  private static func keyDots(in bytes: [UInt8]) -> Int {
    bytes.split(separator: UInt8(ascii: "\n")).reduce(0) { total, line in
      let isHeader = line.first { $0 > 0x20 } == UInt8(ascii: "[")
      let end = isHeader ? line.endIndex : line.lastIndex(of: UInt8(ascii: "=")) ?? line.startIndex
      return total + line[..<end].count { $0 == UInt8(ascii: ".") }
    }
  }
}
