import DNSWire
import Filtering
import Forwarding
import Primitives
import Resolution
import Settings

/// A resolver with a scripted client on one side and a scripted upstream on the other.
final class ScriptedResolver {
  /// Local records, rules and the query log are all on, so that input can reach them.
  static let policy = Result {
    var settings = Settings()
    settings.cache.size = 4096
    settings.blocking.rebindingProtection = true
    settings.records = try [
      "nas.home.arpa A 192.168.1.5", "*.dev.home.arpa CNAME nas.home.arpa",
      "alias.example CNAME shop.example",
    ].map(LocalRecord.init(parsing:))
    let rules = "||ads.example^\n/^track[0-9]+\\./\n||moved.example^$dnsrewrite=192.0.2.7\n"
    let list = try CompiledList(
      text: MemoryStore(Array(rules.utf8)), options: ListSource(source: "", trusted: true))
    settings.upstreams = [try UpstreamSettings(presetOrURL: "tls://only")]
    return Policy(
      settings,
      filter: try Filter(lists: [("rules", list)], selections: [ListSelection(lists: [0])]))
  }

  static let wallTime = Timestamp(seconds: 1_800_000_000)

  let resolver: Resolver
  let feed = QueryFeed {}
  private(set) var now = Instant(sinceBoot: .hours(1))
  private let upstream: Upstream
  private let world = World()

  init() throws {
    upstream = Upstream(name: "only", isAuthenticated: true) { [world] _ in world }
    resolver = Resolver(host: world, seed: 1, feed: feed) { _ in }
    resolver.adopt(try Self.policy.get(), upstreams: [upstream], at: now)
  }

  /// The one reply to a client's message, if it gets any. `respond` stands for the upstream.
  func ask(
    _ message: [UInt8], over channel: Channel, respond: ([UInt8]) throws -> [UInt8]
  ) throws -> [UInt8]? {
    let client = Client(Peer(.loopbackVersion4, port: 5353), channel: channel)
    let isPromised = resolver.handle(message.span, from: client, replyTo: world, at: now)
    for ticket in exchange(&world.tickets, with: []) {
      var query = ByteBuffer()
      guard upstream.appendQuery(for: ticket, id: 0, isPadded: false, to: &query, at: now) else {
        continue
      }
      let response = try respond(Array(query.span))
      upstream.received(response.span, for: ticket, at: now)
    }
    if resolver.hasWaitingClients { wait(resolver.policy.settings.timeout) }
    let replies = exchange(&world.replies, with: [])
    try require(replies.count == (isPromised ? 1 : 0), "a query gets one reply, not \(replies)")
    return replies.first
  }

  /// Asks a well-formed question, and checks what holds for every reply.
  func ask(
    _ question: Question, options: QueryOptions = [], over channel: Channel,
    respond: ([UInt8]) throws -> [UInt8]
  ) throws -> Message {
    var buffer = ByteBuffer()
    question.appendQuery(id: 0x1234, options: options, to: &buffer)
    let query = Array(buffer.span)
    let reply = try ask(query, over: channel, respond: respond)
    return try checkReply(require(some: reply, "a query is answered"), to: query, over: channel)
  }

  func wait(_ interval: Interval) {
    now = now + interval
    resolver.advance(to: now)
  }
}

/// What holds for every reply, whatever the client or the upstream sent.
@discardableResult
func checkReply(_ bytes: [UInt8], to message: [UInt8], over channel: Channel) throws -> Message {
  let reply = try require(some: try? Message(reading: bytes.span), "the reply parses: \(bytes)")
  try require(reply.header.flags.contains(.response), "the reply is marked as one")
  try require(bytes.starts(with: message.prefix(2)), "the reply has the query's ID")
  guard let query = try? Query(reading: message.span) else {
    try require(bytes.count == Header.length, "a malformed query gets a bare header")
    return reply
  }
  let question = Header.length..<query.question.end
  try require(
    reply.question == query.question && bytes[question] == message[question],
    "the reply repeats the question in the client's letter case")
  try require((reply.edns == nil) == (query.edns == nil), "the reply has EDNS if the query had")
  let offer = min(max(Int(query.edns?.payloadSize ?? 0), 512), 1232)
  try require(bytes.count <= (channel == .udp ? offer : 65535), "the reply fits the client")
  return reply
}

private final class World: UpstreamLink, ReplySink, HostState {
  var tickets: [Ticket] = []
  var replies: [[UInt8]] = []
  let isLossy = false
  let wallTime = ScriptedResolver.wallTime
  let timeOfWeek = Interval.zero

  func send(_ ticket: Ticket) { tickets.append(ticket) }
  func reset() { tickets = [] }
  func deliver(_ reply: Span<UInt8>, to client: Client) { replies.append(Array(reply)) }
  func solicit(_ neighbour: Peer) {}
}
