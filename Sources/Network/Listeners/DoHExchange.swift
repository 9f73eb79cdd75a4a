import DNSWire
import HTTP
import Primitives
import Resolution

/// A DNS query as RFC 8484 carries it in an HTTP request.
struct DoHRequest {
  static let mediaType = "application/dns-message"
  private static let path = "/dns-query"

  let message: [UInt8]
  /// What the path claims. Anybody can claim any name.
  let device: DeviceName?

  init(_ request: HTTPRequest) throws(HTTPRefusal) {
    device = try Self.device(in: request.path)
    switch request.method {
    case "GET":
      guard let bytes = request.parameter("dns").flatMap(Base64.decode) else {
        throw HTTPRefusal(400, "The dns parameter must hold a DNS query in base64url.")
      }
      message = bytes
    case "POST":
      guard request.mediaType == Self.mediaType,
        request.headers["content-encoding"].map({ $0.lowercased() == "identity" }) ?? true
      else { throw HTTPRefusal(415, "The body must be \(Self.mediaType), without compression.") }
      message = request.body
    default: throw HTTPRefusal(405, "Use GET or POST.")
    }
  }

  private static func device(in path: String) throws(HTTPRefusal) -> DeviceName? {
    if path == Self.path || path == Self.path + "/" { return nil }
    guard path.hasPrefix(Self.path + "/"),
      let device = DeviceName(path.dropFirst(Self.path.count + 1))
    else { throw HTTPRefusal(404, "This port serves only \(Self.path) and \(Self.path)/DEVICE.") }
    return device
  }
}

/// Turns the resolver's reply to one request into its response.
final class DoHResponder: ReplySink {
  private let respond: (HTTPResponse) -> Void

  init(_ respond: @escaping (HTTPResponse) -> Void) { self.respond = respond }

  func deliver(_ reply: Span<UInt8>, to client: Client) {
    let headers: HTTPHeaders = [
      "content-type": DoHRequest.mediaType,
      "cache-control": "max-age=\((try? Self.lifetime(of: reply)) ?? 0)",
    ]
    respond(HTTPResponse(headers: headers, body: Array(reply)))
  }

  /// The smallest TTL (RFC 8484 §5.1), and zero without a record. The TTL of a negative answer's SOA
  /// is already no more than its MINIMUM.
  private static func lifetime(of reply: Span<UInt8>) throws(WireError) -> UInt32 {
    var records = RecordReader(try Header(reading: reply), from: try Question(reading: reply).end)
    var smallest: UInt32?
    while let record = try records.next(in: reply) {
      if record.type != .opt { smallest = min(smallest ?? .max, record.ttl) }
    }
    return smallest ?? 0
  }
}
