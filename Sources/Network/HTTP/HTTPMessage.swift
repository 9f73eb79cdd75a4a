import HTTPCodecs
import Primitives

/// Header fields in order.
package struct HTTPHeaders: Equatable, Sendable, ExpressibleByDictionaryLiteral {
  private(set) var fields: [HTTPField] = []

  init(_ fields: [HTTPField]) { self.fields = fields }

  package init(dictionaryLiteral fields: (String, String)...) {
    for (name, value) in fields { add(name, value) }
  }

  /// The first value of the field with this lower-case name.
  package subscript(name: String) -> String? { fields.first { $0.name == name }?.value }

  /// Every value of the field with this lower-case name, in order.
  package func values(of name: String) -> [String] {
    fields.filter { $0.name == name }.map(\.value)
  }

  package mutating func add(_ name: String, _ value: String) {
    fields.append(HTTPField(name, value))
  }

  /// The lines of an HTTP/1.1 head, each with its line end.
  var text: String { fields.map { "\($0.name): \($0.value)\r\n" }.joined() }
}

package struct HTTPRequest: Equatable, Sendable {
  /// In capitals.
  package var method: String
  /// The path and query string, as sent.
  package var target: String
  package var headers: HTTPHeaders
  package var body: [UInt8]

  package init(method: String, target: String, headers: HTTPHeaders = [:], body: [UInt8] = []) {
    self.method = method
    self.target = target
    self.headers = headers
    self.body = body
  }

  /// Without the query string, and not decoded.
  package var path: String { String(target.unicodeScalars.prefix { $0 != "?" }) }

  /// `content-type` in lower case, without its parameters.
  package var mediaType: String? {
    headers["content-type"].map { $0.prefix { $0 != ";" }.trimmed.lowercased() }
  }

  /// The decoded pairs of the query string, in order.
  package var parameters: [(name: String, value: String)] {
    let query = target.utf8.drop { $0 != UInt8(ascii: "?") }.dropFirst()
    return query.split(separator: UInt8(ascii: "&")).map { pair in
      let name = pair.prefix { $0 != UInt8(ascii: "=") }
      return (PercentCoding.decode(name), PercentCoding.decode(pair.dropFirst(name.count + 1)))
    }
  }

  package func parameter(_ name: String) -> String? { parameters.first { $0.name == name }?.value }

  package func cookie(_ name: String) -> String? {
    let pairs = headers.values(of: "cookie").flatMap { $0.fields(";") }
    return pairs.map(\.trimmed).first { $0.hasPrefix(name + "=") }
      .map { String($0.dropFirst(name.count + 1)) }
  }
}

package struct HTTPResponse: Equatable, Sendable {
  package var status: Int
  /// Without `content-length` and `connection`, which the session adds.
  package var headers: HTTPHeaders
  package var body: [UInt8]

  package init(status: Int = 200, headers: HTTPHeaders = [:], body: [UInt8] = []) {
    self.status = status
    self.headers = headers
    self.body = body
  }

  package init(status: Int = 200, text: String, type: String = "text/plain; charset=utf-8") {
    self.init(status: status, headers: ["content-type": type], body: Array(text.utf8))
  }

  package init(status: Int = 200, json: JSON) {
    self.init(status: status, text: json.text + "\n", type: "application/json")
  }

  /// `{"error": reason}`.
  package static func error(_ status: Int, _ reason: String) -> HTTPResponse {
    HTTPResponse(status: status, json: ["error": reason])
  }

  package init(_ refusal: HTTPRefusal) { self = .error(refusal.status, refusal.reason) }

  package func adding(_ name: String, _ value: String) -> HTTPResponse {
    var response = self
    response.headers.add(name, value)
    return response
  }
}

/// Why a request is not served.
package struct HTTPRefusal: Error {
  package let status: Int
  package let reason: String

  package init(_ status: Int, _ reason: String) {
    self.status = status
    self.reason = reason
  }
}

/// Answers a request by calling `respond` once, at once or later, on the same loop.
package typealias HTTPHandler = (HTTPRequest, _ respond: @escaping (HTTPResponse) -> Void) -> Void

/// What one client may cost a server.
package struct HTTPLimits: Sendable {
  /// The request line and header fields. Cookies of other sites on the same host count too.
  package var head = 32 * 1024
  /// Enough for the largest DNS message.
  package var body = 65535
  /// For a whole request to arrive, however it trickles in, and for a response to be read.
  package var transfer = Interval.seconds(10)
  /// Between requests. Longer than Prometheus's default interval, so that it keeps its connection.
  package var idle = Interval.seconds(75)

  package init() {}
}
