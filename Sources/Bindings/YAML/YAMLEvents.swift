import CYAML

/// One step of libyaml's walk through a text.
package struct YAMLEvent {
  package enum Kind {
    case documentStart
    case scalar(String, isPlain: Bool)
    case alias(String)
    case listStart
    case mappingStart
    case collectionEnd
    case streamEnd
  }

  package var kind: Kind
  package var line: Int
  package var anchor: String?
  package var tag: String?
}

package struct YAMLSyntaxError: Error {
  package var problem: String
  package var line: Int
  /// Where the construct that could not be finished began.
  package var contextLine: Int?
}

/// The thin wrapper over libyaml's event parser. Its document loader has no limit on depth.
package final class YAMLEvents {
  private let parser = UnsafeMutablePointer<yaml_parser_t>.allocate(capacity: 1)
  private let input: UnsafeMutableBufferPointer<UInt8>

  package init(_ text: String) {
    input = .allocate(capacity: text.utf8.count + 1)
    let count = input.initialize(fromContentsOf: text.utf8)
    precondition(yaml_parser_initialize(parser) == 1, "out of memory")
    yaml_parser_set_input_string(parser, input.baseAddress, count)
  }

  deinit {
    yaml_parser_delete(parser)
    parser.deallocate()
    input.deallocate()
  }

  package func next() throws(YAMLSyntaxError) -> YAMLEvent {
    while true {
      var event = yaml_event_t()
      guard yaml_parser_parse(parser, &event) == 1 else { throw syntaxError }
      defer { yaml_event_delete(&event) }
      if let converted = Self.convert(event) { return converted }
    }
  }

  private static func convert(_ event: yaml_event_t) -> YAMLEvent? {
    typealias Text = UnsafeMutablePointer<UInt8>?
    func string(_ text: Text) -> String? { text.map { String(cString: $0) } }
    func make(_ kind: YAMLEvent.Kind, _ anchor: Text = nil, _ tag: Text = nil) -> YAMLEvent {
      YAMLEvent(
        kind: kind, line: event.start_mark.line + 1, anchor: string(anchor), tag: string(tag))
    }
    let data = event.data
    switch event.type {
    case YAML_SCALAR_EVENT:
      let bytes = UnsafeBufferPointer(start: data.scalar.value, count: data.scalar.length)
      let isPlain = data.scalar.style == YAML_PLAIN_SCALAR_STYLE
      let text = String(decoding: bytes, as: UTF8.self)
      return make(.scalar(text, isPlain: isPlain), data.scalar.anchor, data.scalar.tag)
    case YAML_SEQUENCE_START_EVENT:
      return make(.listStart, data.sequence_start.anchor, data.sequence_start.tag)
    case YAML_MAPPING_START_EVENT:
      return make(.mappingStart, data.mapping_start.anchor, data.mapping_start.tag)
    case YAML_SEQUENCE_END_EVENT, YAML_MAPPING_END_EVENT: return make(.collectionEnd)
    case YAML_ALIAS_EVENT: return make(.alias(string(data.alias.anchor) ?? ""))
    case YAML_DOCUMENT_START_EVENT: return make(.documentStart)
    case YAML_STREAM_END_EVENT, YAML_NO_EVENT: return make(.streamEnd)
    default: return nil
    }
  }

  private var syntaxError: YAMLSyntaxError {
    let state = parser.pointee
    let problem = state.problem.map { String(cString: $0) } ?? "out of memory"
    guard state.error != YAML_READER_ERROR else {
      let newlines = input.prefix(state.problem_offset).count { $0 == UInt8(ascii: "\n") }
      return YAMLSyntaxError(problem: problem, line: newlines + 1)
    }
    return YAMLSyntaxError(
      problem: problem, line: state.problem_mark.line + 1,
      contextLine: state.context == nil ? nil : state.context_mark.line + 1)
  }
}
