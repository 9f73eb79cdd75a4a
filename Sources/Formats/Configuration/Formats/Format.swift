import Primitives
import Settings

/// How one kind of value is read, shown and described to editors.
struct Format<Value> {
  var read: (Node) throws(Failure) -> Value
  /// Gives a form that `read` turns into the same value.
  var write: (Value) -> JSON
  var schema: JSON
  /// For a mapping, each value below it that a variable can set.
  var leaves: [Leaf] = []
  /// Whether a key with nothing after it is for `read` to judge, rather than the default.
  var readsNull = false
}

struct Leaf {
  var path: [String]
  var readsNull: Bool
}

extension Format {
  /// A value written as one piece of text. `expected` is a noun phrase with examples.
  static func scalar(
    _ expected: String, schema: JSON = ["type": "string"], write: @escaping (Value) -> JSON,
    parse: @escaping (String) throws(Failure) -> Value?
  ) -> Format {
    let read = { (node: Node) throws(Failure) -> Value in
      guard let text = node.text,
        let value = try node.locating({ () throws(Failure) in try parse(text.trimmed) })
      else { throw node.mismatch(expected: expected) }
      return value
    }
    return Format(read: read, write: write, schema: schema)
  }

  /// Adds a check, or a last touch, after reading.
  func then(_ finish: @escaping (inout Value, Node) throws(Failure) -> Void) -> Format {
    var copy = self
    copy.read = { node throws(Failure) in
      var value = try read(node)
      try finish(&value, node)
      return value
    }
    return copy
  }

  var optional: Format<Value?> {
    Format<Value?>(
      read: { node throws(Failure) in try read(node) }, write: { $0.map(write) ?? .null },
      schema: schema, leaves: leaves, readsNull: readsNull)
  }

  /// A list, or a single value. Line ends separate items too, and so do commas in a variable.
  func list(atMost limit: Int, remedy: String = "Give fewer.") -> Format<[Value]> {
    list(atMost: limit, remedy: remedy) { node in
      guard case .variable = node.origin else { return node.split(at: \.isNewline) }
      return node.split { $0 == "," || $0.isNewline }
    }
  }

  /// A list of values that never hold a comma or a space, so that either can separate them.
  func words(atMost limit: Int, remedy: String = "Give fewer.") -> Format<[Value]> {
    list(atMost: limit, remedy: remedy, separatedBy: \.words)
  }

  /// A list whose items are what `separate` makes of each written one.
  func list(
    atMost limit: Int, remedy: String = "Give fewer.",
    separatedBy separate: @escaping (Node) -> [Node]
  ) -> Format<[Value]> {
    let read = { (node: Node) throws(Failure) -> [Value] in
      var values: [Value] = []
      for item in node.items.lazy.flatMap(separate) {
        guard values.count < limit else {
          throw node.failure("there are more than \(limit). \(remedy)")
        }
        values.append(try self.read(item))
      }
      return values
    }
    let array: JSON = ["type": ["array", "null"], "items": schema, "maxItems": limit]
    return Format<[Value]>(
      read: read, write: { .array($0.map(write)) }, schema: ["anyOf": [array, schema]],
      readsNull: true)
  }
}

extension Format where Value: Validatable {
  /// Adds the value's own check, and reports a failure at the line of the key that it blames.
  var validated: Format {
    then { value, node throws(Failure) in
      do throws(InvalidSetting) { try value.validate() } catch {
        let blamed = error.keys.compactMap { path in
          path.reduce(node) { parent, key in
            Int(key).flatMap { parent?.items.dropFirst($0).first } ?? parent?[key]
          }
        }
        throw (blamed.first ?? node).failure(error.message)
      }
    }
  }
}

extension Format where Value: CustomStringConvertible {
  /// A scalar that prints as it is written.
  static func scalar(
    _ expected: String, schema: JSON = ["type": "string"],
    parse: @escaping (String) throws(Failure) -> Value?
  ) -> Format {
    scalar(expected, schema: schema, write: { .string($0.description) }, parse: parse)
  }
}

extension Node {
  /// Runs another target's parser or check, and gives its failure this place.
  func locating<Value>(_ body: () throws(Failure) -> Value) throws(Failure) -> Value {
    do { return try body() } catch { throw failure(error.message) }
  }

  var words: [Node] { split { $0 == "," || $0.isWhitespace } }

  /// Text without a separator stays whole, even when it is empty.
  func split(at isSeparator: (Character) -> Bool) -> [Node] {
    guard let text, text.contains(where: isSeparator) else { return [self] }
    return text.split(whereSeparator: isSeparator).map(\.trimmed).filter { !$0.isEmpty }
      .map(replacingText)
  }
}
