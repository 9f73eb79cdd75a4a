import Primitives

/// A value as the user wrote it, in the file, a variable or a flag, before it has a type.
struct Node: Sendable {
  enum Content {
    case null
    case text(String)
    case list([Node])
    case mapping([Entry])
  }

  struct Entry {
    var key: String
    /// Where the key stands, which may be lines above its value.
    var origin: Origin
    var value: Node
  }

  var content: Content
  var origin: Origin
  /// The keys that lead here, for messages: `cache.max_ttl`.
  var path = ""
  /// A mapping made from plain text: the user never typed its key, so messages leave it out.
  var isAbbreviation = false

  init(_ content: Content, at origin: Origin) {
    self.content = content
    self.origin = origin
  }

  /// An edit's value.
  init(_ json: JSON) {
    let content: Content =
      switch json {
      case .null: .null
      case .array(let items): .list(items.map(Node.init))
      case .object(let members):
        .mapping(members.map { Entry(key: $0.key, origin: .edit, value: Node($0.value)) })
      default: .text(json.string ?? json.text)
      }
    self.init(content, at: .edit)
  }

  var text: String? { if case .text(let text) = content { text } else { nil } }
  var entries: [Entry]? { if case .mapping(let entries) = content { entries } else { nil } }
  var isNull: Bool { if case .null = content { true } else { false } }

  subscript(key: String) -> Node? { entries?.first { $0.key == key }.map(child) }

  /// An entry's value, which knows its path.
  func child(_ entry: Entry) -> Node {
    var value = entry.value
    value.path = isAbbreviation ? path : path.isEmpty ? entry.key : "\(path).\(entry.key)"
    return value
  }

  /// The items of a list, each made when it is needed. A single value stands for a list of one.
  var items: some Collection<Node> {
    let written = if case .list(let items) = content { items } else { [self] }
    return written.lazy.filter { !$0.isNull }.map { [path] in
      var item = $0
      item.path = path
      return item
    }
  }

  /// The same place, with other text.
  func replacingText(_ text: some StringProtocol) -> Node {
    var copy = self
    copy.content = .text(String(text))
    return copy
  }

  /// Puts a stronger source's value in place of whatever is at `keys`.
  mutating func override(_ keys: ArraySlice<String>, with value: Node) {
    guard let key = keys.first else {
      self = value
      return
    }
    // Anything but a mapping stays, so that reading it reports the mistake.
    guard var entries = isNull ? [] : entries else { return }
    let index = entries.firstIndex { $0.key == key } ?? entries.count
    if index == entries.count {
      entries.append(Entry(key: key, origin: value.origin, value: Node(.null, at: value.origin)))
    }
    entries[index].value.override(keys.dropFirst(), with: value)
    content = .mapping(entries)
  }

  /// `pinion.yaml:14: cache.size: …`. A variable's or flag's name already says which key it is.
  func failure(_ problem: String) -> Failure {
    origin.failure(origin.needsPath && !path.isEmpty ? "\(path): \(problem)" : problem)
  }

  /// For a value of the wrong shape or spelling. `expected` is a noun phrase with examples.
  func mismatch(expected: String) -> Failure {
    switch content {
    case .text(let text): failure("\(text.quoted) is not \(expected).")
    case .null: failure("the value is missing. Give \(expected).")
    case .list: failure("expected \(expected), not a list. Quote a value that starts with [.")
    case .mapping: failure("expected \(expected), not keys. Quote a value that holds \": \".")
    }
  }
}

/// Where a value came from.
enum Origin: Sendable {
  case file(String, line: Int)
  case variable(String)
  case flag(String)
  case edit

  /// Whether a message must say which key it is about.
  var needsPath: Bool {
    switch self {
    case .file, .edit: true
    case .variable, .flag: false
    }
  }

  func failure(_ problem: String) -> Failure {
    switch self {
    case .file(let path, let line): .usage("\(path.printable):\(line): \(problem)")
    case .variable(let name): .usage("\(name): \(problem)")
    case .flag(let name): .usage("--\(name): \(problem)")
    case .edit: .usage(problem)
    }
  }
}
