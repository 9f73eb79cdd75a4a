import Primitives

/// One key of a mapping that fills a `Root`. Unknown-key errors, environment variables, the
/// effective settings and the JSON Schema all come from the tables of these.
struct Key<Root> {
  let name: String
  let read: (Node, inout Root) throws(Failure) -> Void
  let write: (Root) -> JSON
  /// Sets its field in the second value from the first.
  let copy: (Root, inout Root) -> Void
  let schema: JSON
  let leaves: [Leaf]
  let isRequired: Bool

  init<Value>(
    _ name: String, _ field: WritableKeyPath<Root, Value>, _ format: Format<Value>,
    _ summary: String, isRequired: Bool = false
  ) {
    self.name = name
    self.isRequired = isRequired
    read = { node, root throws(Failure) in
      if node.isNull, !format.readsNull, !isRequired { return }
      root[keyPath: field] = try format.read(node)
    }
    write = { format.write($0[keyPath: field]) }
    copy = { $1[keyPath: field] = $0[keyPath: field] }
    schema = (["description": summary] as JSON).adding(format.schema)
    let inner =
      format.leaves.isEmpty ? [Leaf(path: [], readsNull: format.readsNull)] : format.leaves
    leaves = inner.map { Leaf(path: [name] + $0.path, readsNull: $0.readsNull) }
  }

  /// The same key, in a mapping whose value has the key's own as a part.
  init<Part>(_ key: Key<Part>, within field: WritableKeyPath<Root, Part>) {
    name = key.name
    isRequired = key.isRequired
    read = { node, root throws(Failure) in try key.read(node, &root[keyPath: field]) }
    write = { key.write($0[keyPath: field]) }
    copy = { key.copy($0[keyPath: field], &$1[keyPath: field]) }
    schema = key.schema
    leaves = key.leaves
  }
}

extension Format {
  /// A mapping of these keys. `start` gives the value that they change.
  static func mapping(_ keys: [Key<Value>], start: @escaping (Node) throws(Failure) -> Value)
    -> Format
  {
    let leaves = keys.flatMap(\.leaves)
    let required = keys.filter(\.isRequired).map(\.name)
    let read = { (node: Node) throws(Failure) -> Value in
      try node.checkKeys(known: keys.map(\.name), required: required, leaves: leaves.map(\.path))
      var value = try start(node)
      for key in keys {
        if let child = node[key.name] { try key.read(child, &value) }
      }
      return value
    }
    let schema: JSON = [
      "type": ["object", "null"], "additionalProperties": false, "required": required,
      "properties": JSON.object(keys.map { JSON.Member($0.name, $0.schema) }),
    ]
    let write = { (value: Value) in
      JSON.object(keys.map { JSON.Member($0.name, $0.write(value)) }).withoutNulls
    }
    return Format(read: read, write: write, schema: schema, leaves: leaves)
  }

  static func mapping(_ start: Value, _ keys: [Key<Value>]) -> Format {
    mapping(keys) { _ in start }
  }

  /// Also takes plain text, as short for a mapping that holds only `key`.
  func abbreviated(to key: String) -> Format {
    var copy = self
    copy.schema = ["anyOf": [["type": "string"] as JSON, schema]]
    copy.read = { node throws(Failure) in
      guard node.text != nil else { return try read(node) }
      var whole = node
      whole.content = .mapping([Node.Entry(key: key, origin: node.origin, value: node)])
      whole.isAbbreviation = true
      return try read(whole)
    }
    return copy
  }
}

extension Node {
  fileprivate func checkKeys(known: [String], required: [String], leaves: [[String]])
    throws(Failure)
  {
    guard let entries = isNull ? [] : entries else {
      let found = text.map { "\($0.quoted). A key needs a colon and a space after it" } ?? "a list"
      throw failure("expected keys such as \(known.prefix(3).alternatives), not \(found).")
    }
    if let stray = entries.first(where: { !known.contains($0.key) }) {
      let place = path.isEmpty ? "" : " in \(path)"
      let hint = Self.hint(for: stray.key, known: known, leaves: leaves)
      // A URL in braces becomes a key, and may hold a password.
      let key = stray.key.contains("@") ? stray.key.prefix { $0.isLetter } + "…" : stray.key[...]
      throw stray.origin.failure("unknown key \(key.quoted)\(place).\(hint)")
    }
    if let missing = required.first(where: { self[$0] == nil }) {
      throw failure("the key \"\(missing)\" is missing. Add it.")
    }
  }

  private static func hint(for key: String, known: [String], leaves: [[String]]) -> String {
    // A key that lost its indentation, or that is written with dots.
    if let leaf = leaves.first(where: { $0.last == key || $0.joined(separator: ".") == key }) {
      return " Write \"\(leaf.last ?? key)\" indented under \"\(leaf[0])\"."
    }
    return known.suggestion(for: key) ?? " Check its indentation, or use \(known.alternatives)."
  }

  /// The `name` of each item that has one. No two may be the same.
  func distinctNames() throws(Failure) -> Set<String> {
    var names: Set<String> = []
    for node in items.compactMap({ $0["name"] }) {
      if let name = node.text?.trimmed, !names.insert(name).inserted {
        throw node.failure("\(name.quoted) is used twice. Give each its own name.")
      }
    }
    return names
  }
}
