import CPlist
import Glibc
import Primitives

/// A value in one of Apple's property lists, read and written through libplist.
package enum PropertyList: Equatable {
  package struct Member: Equatable {
    package var key: String
    package var value: PropertyList
  }

  case string(String)
  case integer(UInt64)
  case boolean(Bool)
  case data([UInt8])
  case array([PropertyList])
  case dictionary([Member])
  /// A date or a fraction, which DNS settings have no use for.
  case other

  /// Keeps the order, and leaves out what is nil.
  package init(_ pairs: KeyValuePairs<String, PropertyList?>) {
    self = .dictionary(pairs.compactMap { key, value in value.map { Member(key: key, value: $0) } })
  }

  /// An array of strings. Fails for an empty one, so that its key is left out.
  package init?(strings: [String]) {
    guard !strings.isEmpty else { return nil }
    self = .array(strings.map(PropertyList.string))
  }

  package subscript(key: String) -> PropertyList? { members.first { $0.key == key }?.value }

  package var string: String? { if case .string(let value) = self { value } else { nil } }
  package var data: [UInt8]? { if case .data(let value) = self { value } else { nil } }
  package var members: [Member] { if case .dictionary(let value) = self { value } else { [] } }
  /// A single value stands for a list of one.
  package var items: [PropertyList] { if case .array(let value) = self { value } else { [self] } }
}

extension PropertyList {
  /// Reads the XML or the binary form.
  package init(parsing bytes: [UInt8]) throws(Failure) {
    let isBinary = bytes.starts(with: "bplist".utf8)
    let decoded = isBinary ? bytes : try TextDecoder.utf8(of: bytes)
    try PropertyListBounds.check(decoded)
    let content = decoded.map { CChar(bitPattern: $0) }
    var root: plist_t?
    if isBinary {
      plist_from_bin(content, UInt32(clamping: content.count), &root)
    } else {
      plist_from_xml(content + [0], UInt32(clamping: content.count), &root)
    }
    guard let root else {
      throw .usage("it is not a property list, in XML, binary or signed form.")
    }
    defer { plist_free(root) }
    self = try Self.value(of: root, depth: 0)
  }

  package var xml: [UInt8] {
    let root = makeNode()
    defer { plist_free(root) }
    var text: UnsafeMutablePointer<CChar>? = nil
    var length: UInt32 = 0
    plist_to_xml(root, &text, &length)
    defer { free(text) }
    return Array(UnsafeRawBufferPointer(start: text, count: Int(length)))
  }

  private static func value(of node: plist_t?, depth: Int) throws(Failure) -> PropertyList {
    guard depth <= PropertyListBounds.depthLimit else { throw PropertyListBounds.tooComplex }
    var number: UInt64 = 0
    switch plist_get_node_type(node) {
    case PLIST_BOOLEAN: return .boolean(plist_bool_val_is_true(node) != 0)
    case PLIST_STRING:
      return plist_get_string_ptr(node, nil).map { .string(String(cString: $0)) } ?? .other
    case PLIST_DATA:
      let start = plist_get_data_ptr(node, &number)
      return .data(Array(UnsafeRawBufferPointer(start: start, count: Int(clamping: number))))
    case pinion_plist_integer:
      plist_get_uint_val(node, &number)
      return .integer(number)
    case PLIST_ARRAY: return .array(try items(of: node, depth: depth + 1))
    case PLIST_DICT: return .dictionary(try members(of: node, depth: depth + 1))
    default: return .other
    }
  }

  /// With an iterator, because libplist finds an item by walking from the first.
  private static func items(of node: plist_t?, depth: Int) throws(Failure) -> [PropertyList] {
    var cursor: plist_array_iter?
    plist_array_new_iter(node, &cursor)
    defer { free(cursor) }
    var items: [PropertyList] = []
    while true {
      var child: plist_t?
      plist_array_next_item(node, cursor, &child)
      guard let child else { return items }
      items.append(try value(of: child, depth: depth))
    }
  }

  private static func members(of node: plist_t?, depth: Int) throws(Failure) -> [Member] {
    var cursor: plist_dict_iter?
    plist_dict_new_iter(node, &cursor)
    defer { free(cursor) }
    var members: [Member] = []
    while true {
      var key: UnsafeMutablePointer<CChar>?
      var child: plist_t?
      plist_dict_next_item(node, cursor, &key, &child)
      defer { free(key) }
      guard let key, let child else { return members }
      members.append(Member(key: String(cString: key), value: try value(of: child, depth: depth)))
    }
  }

  private func makeNode() -> plist_t? {
    switch self {
    case .string(let text): return plist_new_string(text)
    case .integer(let number): return plist_new_uint(number)
    case .boolean(let value): return plist_new_bool(value ? 1 : 0)
    case .data(let bytes):
      return plist_new_data(bytes.map(CChar.init(bitPattern:)), UInt64(bytes.count))
    case .array(let items):
      let node = plist_new_array()
      for item in items { plist_array_append_item(node, item.makeNode()) }
      return node
    case .dictionary, .other:
      let node = plist_new_dict()
      for member in members { plist_dict_set_item(node, member.key, member.value.makeNode()) }
      return node
    }
  }
}
