import Primitives

/// A domain name on the heap, for collections. A typical one takes a quarter of a `Name`'s memory,
/// and its copies share that.
public struct CompactName: Hashable, Sendable {
  /// The wire format, as `Name.span` gives it.
  public let bytes: [UInt8]

  public static var root: CompactName { CompactName(.root) }

  public init(_ name: Name) { bytes = Array(name.span) }

  /// For bytes that are known to be a name in lower case.
  init(checked bytes: [UInt8]) { self.bytes = bytes }

  /// Reads a name in a record's data, where it must not be compressed.
  public init?(reading data: [UInt8], at offset: Int) {
    var end = offset
    guard let name = try? Name(reading: data.span, at: &end), end - offset == name.count else {
      return nil
    }
    self.init(name)
  }

  public var name: Name { Name(wire: bytes.span) ?? .root }
  /// Bytes on the wire, with the root label.
  public var count: Int { bytes.count }
  public var isRoot: Bool { count == 1 }
}

extension CompactName: CustomStringConvertible {
  public var description: String { name.description }
}
