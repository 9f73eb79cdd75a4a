import CJansson
import Primitives

extension JSON {
  /// Jansson allows 2,048 levels, which is more than a thread's stack should be asked to hold.
  private static let depthLimit = 64

  /// Reads JSON. The caller bounds its size.
  package init(parsing bytes: [UInt8]) throws(Failure) {
    var error = json_error_t()
    let flags = Int(JSON_DECODE_ANY | JSON_REJECT_DUPLICATES)
    let content: [UInt8]
    do { content = try TextDecoder.utf8(of: bytes) } catch {
      throw Failure("not valid JSON: \(error)")
    }
    guard let root = json_loadb(content, content.count, flags, &error) else {
      let cause = withUnsafeBytes(of: error.text) {
        String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self)
      }
      throw Failure("not valid JSON at line \(error.line): \(cause.printable)")
    }
    defer { json_decref(root) }
    self = try Self.value(of: root, depth: 0)
  }

  private static func value(of node: UnsafeMutablePointer<json_t>?, depth: Int) throws(Failure)
    -> JSON
  {
    guard depth <= depthLimit else { throw Failure("JSON nested over \(depthLimit) levels deep") }
    switch node?.pointee.type {
    case JSON_TRUE: return .boolean(true)
    case JSON_FALSE: return .boolean(false)
    case JSON_INTEGER: return .integer(Int(json_integer_value(node)))
    case JSON_REAL: return .number(json_real_value(node))
    case JSON_STRING: return .string(String(cString: json_string_value(node)))
    case JSON_ARRAY:
      return .array(
        try (0..<json_array_size(node)).map { index throws(Failure) in
          try value(of: json_array_get(node, index), depth: depth + 1)
        })
    case JSON_OBJECT:
      var members: [Member] = []
      var cursor = json_object_iter(node)
      while cursor != nil {
        let member = try value(of: json_object_iter_value(cursor), depth: depth + 1)
        members.append(Member(String(cString: json_object_iter_key(cursor)), member))
        cursor = json_object_iter_next(node, cursor)
      }
      return .object(members)
    default: return .null
    }
  }
}
