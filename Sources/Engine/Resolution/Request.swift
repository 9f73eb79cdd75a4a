import DNSWire
import Primitives

/// Who sent a query, and what its listener needs to send the reply back.
package struct Client: Sendable {
  package var peer: Peer
  package var channel: Channel
  /// The address that a datagram was sent to, which its reply must come from.
  package var localAddress: IPAddress?

  package init(_ peer: Peer, channel: Channel, localAddress: IPAddress? = nil) {
    self.peer = peer
    self.channel = channel
    self.localAddress = localAddress
  }
}

/// Takes replies back to clients: a UDP socket, a connection, or one HTTP request.
package protocol ReplySink: AnyObject {
  /// Takes a reply, perhaps before `Resolver.handle` returns. It must copy the bytes, and may call
  /// nothing of the resolver but `count`.
  func deliver(_ reply: Span<UInt8>, to client: Client)
}

/// One client's query on its way through the pipeline.
struct Request {
  var query = Query()
  var client: Client
  var evaluation: Evaluation

  /// pinion's own look-ups and explanations are neither counted nor logged.
  var isInternal = false
  /// Where an explanation is gathered.
  var trace: Trace?
}

/// How a request ended.
struct Outcome {
  var result: QueryResult
  var code: ResponseCode
  /// The index of the upstream that answered or failed.
  var upstream: Int?
}

extension ReplySink {
  func deliver(_ reply: borrowing Reply, to client: Client) { deliver(reply.span, to: client) }
}
