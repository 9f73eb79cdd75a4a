import Primitives
import YAML

/// Builds the tree of one YAML document, within limits that keep a hostile text cheap.
struct YAMLReader {
  /// Room for 100,000 inline rules; Kubernetes allows a ConfigMap a quarter of this.
  static let sizeLimit = 4 << 20
  /// The deepest setting is four levels down.
  static let depthLimit = 16
  /// What the document may weigh once its aliases are expanded: the bytes of its text, and
  /// `valueWeight` for each value. That is 250,000 short values.
  private static let weightLimit = 16 << 20
  private static let valueWeight = 48
  /// libyaml compares each `%TAG` line with all before it. No setting needs even one.
  private static let directiveLimit = 1000

  private let source: String
  private let events: YAMLEvents
  private let locate: (_ line: Int) -> Origin
  private var anchors: [String: (node: Node, weight: Int, height: Int)] = [:]
  private var weight = 0
  /// The greatest depth within the value being read, with aliases expanded.
  private var deepest = 0

  /// A text without a document gives a null node.
  static func read(_ bytes: [UInt8], locate: @escaping (_ line: Int) -> Origin) throws(Failure)
    -> Node
  {
    let source: String
    do { source = try String(typedText: bytes) } catch {
      throw locate(1).failure(error.message + ".")
    }
    let directives = source.utf8.indices.count { source.utf8[$0...].starts(with: "%TAG".utf8) }
    guard directives <= directiveLimit else {
      throw locate(1).failure("there are more than \(directiveLimit) %TAG lines. Remove them.")
    }
    var reader = YAMLReader(source: source, events: YAMLEvents(source), locate: locate)
    var root = Node(.null, at: locate(1))
    while case .documentStart = try reader.next().kind {
      let document = try reader.node(from: reader.next(), depth: 0)
      if document.isNull { continue }
      guard root.isNull else {
        throw document.failure("a second YAML document starts here. Remove the \"---\" above it.")
      }
      root = document
    }
    return root
  }

  private func next() throws(Failure) -> YAMLEvent {
    do { return try events.next() } catch {
      let (line, message) = error.explained(in: source)
      throw locate(line).failure(message)
    }
  }

  private mutating func node(from event: YAMLEvent, depth: Int) throws(Failure) -> Node {
    let origin = locate(event.line)
    let before = (weight: weight, deepest: deepest)
    deepest = 0
    try reach(depth, at: origin)
    if let tag = event.tag, !tag.hasPrefix("tag:yaml.org,2002:") {
      throw origin.failure("YAML reads \(tag.quoted) as a tag. Quote a value that starts with !.")
    }
    let node = Node(try content(from: event, depth: depth), at: origin)
    weight += Self.valueWeight
    guard weight <= Self.weightLimit else {
      throw origin.failure(
        "the configuration is too large once its aliases are expanded. Move rules to a list file.")
    }
    if let anchor = event.anchor {
      anchors[anchor] = (node, weight - before.weight, deepest - depth)
    }
    deepest = max(deepest, before.deepest)
    return node
  }

  private mutating func reach(_ depth: Int, at origin: Origin) throws(Failure) {
    deepest = max(deepest, depth)
    guard depth <= Self.depthLimit else {
      throw origin.failure(
        "values are nested more than \(Self.depthLimit) deep. Check the brackets.")
    }
  }

  private mutating func content(from event: YAMLEvent, depth: Int) throws(Failure) -> Node.Content {
    switch event.kind {
    case .scalar(let text, let isPlain):
      weight += text.utf8.count
      if isPlain, ["", "~", "null", "Null", "NULL"].contains(text) { return .null }
      if let flaw = text.typingFlaw { throw locate(event.line).failure(flaw) }
      return .text(text)
    case .alias(let name):
      guard let anchor = anchors[name] else {
        throw locate(event.line).failure(
          "no anchor is called \(name.quoted). Quote a value that starts with *.")
      }
      weight += anchor.weight
      try reach(depth + anchor.height, at: locate(event.line))
      return anchor.node.content
    case .listStart: return .list(try children(depth: depth + 1))
    case .mappingStart: return .mapping(try Self.entries(pairing: children(depth: depth + 1)))
    case .documentStart, .collectionEnd, .streamEnd: return .null
    }
  }

  private mutating func children(depth: Int) throws(Failure) -> [Node] {
    var children: [Node] = []
    while true {
      let event = try next()
      switch event.kind {
      case .collectionEnd, .streamEnd: return children
      default: children.append(try node(from: event, depth: depth))
      }
    }
  }

  /// Pairs keys with values, and adds those of a merge key (`<<: *defaults`) that are not given.
  private static func entries(pairing nodes: [Node]) throws(Failure) -> [Node.Entry] {
    var entries: [Node.Entry] = []
    var merged: [Node.Entry] = []
    var seen: Set<String> = []
    for index in stride(from: 1, to: nodes.count, by: 2) {
      let key = nodes[index - 1]
      let value = nodes[index]
      guard let name = key.text else { throw key.mismatch(expected: "a key") }
      guard seen.insert(name).inserted else {
        throw key.failure("the key \(name.quoted) is given twice. Join the two, or remove one.")
      }
      if name != "<<" {
        entries.append(Node.Entry(key: name, origin: key.origin, value: value))
        continue
      }
      for item in value.items {
        guard let more = item.entries else { throw item.mismatch(expected: "a mapping to merge") }
        merged += more
      }
    }
    return entries + merged.filter { seen.insert($0.key).inserted }
  }
}

extension JSON {
  /// Reads a YAML file other than the configuration. Every scalar becomes a string or null.
  package init(yaml bytes: [UInt8], path: String) throws(Failure) {
    self.init(try YAMLReader.read(bytes) { .file(path, line: $0) })
  }

  private init(_ node: Node) {
    switch node.content {
    case .null: self = .null
    case .text(let text): self = .string(text)
    case .list(let items): self = .array(items.map { JSON($0) })
    case .mapping(let entries): self = .object(entries.map { Member($0.key, JSON($0.value)) })
    }
  }
}
