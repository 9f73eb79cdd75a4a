/// A JSON value whose objects keep their order. `TextTools` adds the parser.
public enum JSON: Equatable, Sendable {
  case null
  case boolean(Bool)
  case integer(Int)
  case number(Double)
  case string(String)
  case array([JSON])
  case object([Member])

  public struct Member: Equatable, Sendable {
    public var key: String
    public var value: JSON

    public init(_ key: String, _ value: JSON) {
      self.key = key
      self.value = value
    }
  }

  /// The member with this key, or null.
  public subscript(key: String) -> JSON { members?.first { $0.key == key }?.value ?? .null }

  public var boolean: Bool? { if case .boolean(let value) = self { value } else { nil } }
  public var integer: Int? { if case .integer(let value) = self { value } else { nil } }
  public var string: String? { if case .string(let value) = self { value } else { nil } }
  public var array: [JSON]? { if case .array(let value) = self { value } else { nil } }
  public var members: [Member]? { if case .object(let value) = self { value } else { nil } }
  public var number: Double? {
    if case .number(let value) = self { value } else { integer.map(Double.init) }
  }

  /// This object with the members of another after its own.
  public func adding(_ more: JSON) -> JSON { .object((members ?? []) + (more.members ?? [])) }

  /// This object without its members that are null.
  public var withoutNulls: JSON { .object((members ?? []).filter { $0.value != .null }) }

  /// On one line.
  public var text: String { rendered(indent: nil) }

  /// Indented, for people.
  public var prettyText: String { rendered(indent: "\n") }

  /// As a file holds it: indented, and with a line end.
  public var fileContent: [UInt8] { Array((prettyText + "\n").utf8) }

  private func rendered(indent: String?) -> String {
    let inner = indent.map { $0 + "  " }
    func enclose(_ open: String, _ items: [String], _ close: String) -> String {
      if items.isEmpty { return open + close }
      let body = items.joined(separator: "," + (inner ?? ""))
      return "\(open)\(inner ?? "")\(body)\(indent ?? "")\(close)"
    }
    switch self {
    case .null: return "null"
    case .boolean(let value): return String(value)
    case .integer(let value): return String(value)
    case .number(let value): return value.isFinite ? String(value) : "null"
    case .string(let value): return Self.quote(value)
    case .array(let items): return enclose("[", items.map { $0.rendered(indent: inner) }, "]")
    case .object(let members):
      let colon = indent == nil ? ":" : ": "
      let items = members.map { Self.quote($0.key) + colon + $0.value.rendered(indent: inner) }
      return enclose("{", items, "}")
    }
  }

  /// Escapes more than JSON demands, so that the text is also safe on a terminal.
  private static func quote(_ text: String) -> String {
    var result = "\""
    for scalar in text.unicodeScalars {
      switch scalar {
      case "\"", "\\": result += "\\\(scalar)"
      case "\n": result += "\\n"
      case _ where scalar.isUnprintable: result += "\\u" + scalar.value.padded(to: 4, radix: 16)
      default: result.unicodeScalars.append(scalar)
      }
    }
    return result + "\""
  }
}

/// Lets a value stand in a JSON literal: `["name": name, "rules": count] as JSON`.
public protocol JSONConvertible {
  var json: JSON { get }
}

extension JSON: JSONConvertible, ExpressibleByDictionaryLiteral {
  public var json: JSON { self }

  public init(dictionaryLiteral members: (String, any JSONConvertible)...) {
    self = .object(members.map { Member($0, $1.json) })
  }
}

extension Bool: JSONConvertible { public var json: JSON { .boolean(self) } }
extension Int: JSONConvertible { public var json: JSON { .integer(self) } }
extension Double: JSONConvertible { public var json: JSON { .number(self) } }
extension String: JSONConvertible { public var json: JSON { .string(self) } }
extension Timestamp: JSONConvertible { public var json: JSON { .string(description) } }
extension IPAddress: JSONConvertible { public var json: JSON { .string(description) } }

extension Array: JSONConvertible where Element: JSONConvertible {
  public var json: JSON { .array(map(\.json)) }
}

extension Optional: JSONConvertible where Wrapped: JSONConvertible {
  public var json: JSON { self?.json ?? .null }
}
