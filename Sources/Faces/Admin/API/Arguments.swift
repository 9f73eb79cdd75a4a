import Control
import DNSWire
import HTTP
import Primitives
import TextTools

/// The values of a request, from its query string and its JSON body. An empty value or null counts
/// as none, and a name that the route does not know is an error.
struct Arguments {
  private var given: [String: [String]] = [:]

  init(_ request: HTTPRequest, known: [String], readingBody: Bool = true) throws(Failure) {
    for (name, value) in try request.parameters + Self.members(of: readingBody ? request.body : [])
    {
      guard known.contains(name) else {
        throw .usage("unknown parameter \(name.quoted).\(known.suggestion(for: name) ?? "")")
      }
      given[name, default: []] += value.isEmpty ? [] : [value]
    }
  }

  func values(_ name: String) -> [String] { given[name] ?? [] }

  /// Whether the request has the name at all, even without a value.
  func mentions(_ name: String) -> Bool { given[name] != nil }

  /// `expected` ends the sentence "… is not".
  func optional<Value>(_ name: String, as expected: String, _ parse: (String) -> Value?)
    throws(Failure) -> Value?
  {
    guard let text = values(name).last else { return nil }
    guard let value = parse(text) else {
      throw .usage("\(name): \(text.quoted) is not \(expected).")
    }
    return value
  }

  func required<Value>(_ name: String, _ value: Value?) throws(Failure) -> Value {
    guard let value else { throw .usage("\"\(name)\" is missing.") }
    return value
  }

  func name() throws(Failure) -> Name? {
    try optional("name", as: "a domain name", Name.init(typed:))
  }

  func flag(_ name: String) throws(Failure) -> Bool {
    try optional(name, as: "true or false") { Bool($0) } ?? false
  }

  func type() throws(Failure) -> RecordType? {
    try optional("type", as: "a record type") { RecordType($0) }
  }

  func duration() throws(Failure) -> Interval? {
    try optional("duration", as: "a length of time, such as 5m") {
      Interval($0).flatMap { $0 >= .milliseconds(1) ? $0 : nil }
    }
  }

  func number(_ name: String, in range: ClosedRange<Int>) throws(Failure) -> Int? {
    try optional(name, as: "a number from \(range.lowerBound) to \(range.upperBound)") {
      Int($0).flatMap { range.contains($0) ? $0 : nil }
    }
  }

  static func object(in body: [UInt8]) throws(Failure) -> [JSON.Member] {
    let document: JSON
    do { document = try JSON(parsing: body) } catch { throw .usage("the body is \(error.message)") }
    guard let members = document.members else { throw .usage("the body must be a JSON object") }
    return members
  }

  private static func members(of body: [UInt8]) throws(Failure) -> [(name: String, value: String)] {
    guard !body.isEmpty else { return [] }
    return try Self.object(in: body).map { member throws(Failure) in
      switch member.value {
      case .null: (member.key, "")
      case .string(let text): (member.key, text)
      case .integer, .number, .boolean: (member.key, member.value.text)
      default: throw .usage("\(member.key.quoted) must be a string, a number, true or false.")
      }
    }
  }
}
