import HTTPCodecs
import Platform
import Primitives

/// One request and its response, blocking this thread. For commands, not for an event loop.
package enum HTTPClient {
  /// Several times the largest page of the query log.
  private static let responseLimit = 16 << 20

  /// The caller supplies `host` among the headers.
  package static func send(
    _ request: HTTPRequest, over stream: any ByteStream, by deadline: Instant
  )
    throws(Failure) -> HTTPResponse
  {
    var headers = request.headers
    headers.add("connection", "close")
    if request.method != "GET" { headers.add("content-length", String(request.body.count)) }
    var buffer = ByteBuffer()
    buffer.append("\(request.method) \(request.target) HTTP/1.1\r\n\(headers.text)\r\n")
    buffer.append(request.body.span)
    try stream.establish(by: deadline)
    try stream.writeAll(buffer.span, by: deadline)

    var limits = HTTPLimits()
    limits.body = responseLimit
    let parser = HTTP1Parser(.response, headLimit: limits.head, bodyLimit: limits.body)
    while true {
      buffer.removeAll()
      let count = try stream.read(into: &buffer, by: deadline)
      switch parser.read(buffer.span).outcome {
      case .complete(let message):
        return HTTPResponse(
          status: message.status, headers: HTTPHeaders(message.fields), body: message.body)
      case .refused(_, let reason): throw Failure(reason)
      case .incomplete where count == 0: throw Failure("the connection closed without an answer")
      case .incomplete: continue
      }
    }
  }
}
