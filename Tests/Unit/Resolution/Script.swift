import DNSWire
import Filtering
import Forwarding
import Primitives
import Resolution
import Settings

/// A resolver on a scripted clock and network. It is woken only when it has asked to be.
final class Script: HostState, ReplySink {
  /// An upstream's link, which records what it is asked and does nothing by itself.
  final class Server: UpstreamLink {
    struct Asked {
      var ticket: Ticket
      var question: Question
      var hasEDNS: Bool
    }

    var isLossy = false
    var waiting: [Asked] = []
    private(set) var names: [String] = []
    private(set) var resets = 0
    private(set) lazy var upstream = Upstream(
      name: name, isAuthenticated: !name.hasPrefix("portal"), isEncrypted: !name.hasPrefix("portal")
    ) { _ in self }
    fileprivate var unsent: [Ticket] = []
    private let name: String

    init(_ name: String) { self.name = name }

    func send(_ ticket: Ticket) { unsent.append(ticket) }

    func reset() {
      waiting = []
      unsent = []
      resets += 1
    }

    fileprivate func depart(at now: Instant) {
      for ticket in exchange(&unsent, with: []) {
        var message = ByteBuffer()
        guard upstream.appendQuery(for: ticket, id: 0, isPadded: false, to: &message, at: now),
          let question = try? Question(reading: message.span)
        else { continue }
        waiting.append(
          Asked(ticket: ticket, question: question, hasEDNS: message.count > question.end))
        names.append(question.name.description)
      }
    }
  }

  let first = Server("first")
  let second = Server("second")
  let router = Server("portal 192.168.1.1")
  private(set) var now = Instant(sinceBoot: .seconds(1000))
  private(set) lazy var resolver = Resolver(host: self, seed: 7, wrap: wrap) { [unowned self] in
    alarm = min(alarm ?? $0, $0)
  }
  private let wrap: (Forwarder) -> any DNSHandle
  private var replies: [Message] = []
  private var alarm: Instant?
  private(set) var solicited: [IPAddress] = []

  convenience init(servers: Int = 1, _ configure: (inout Settings) -> Void = { _ in }) {
    self.init(wrap: { $0 }, servers: servers, configure)
  }

  init(
    wrap: @escaping (Forwarder) -> any DNSHandle, servers: Int = 1,
    _ configure: (inout Settings) -> Void = { _ in }
  ) {
    self.wrap = wrap
    var settings = Settings()
    configure(&settings)
    adopt(settings, routes: [".": Array([first, second].prefix(servers))])
  }

  var wallTime: Timestamp { Timestamp(seconds: 1_800_000_000) + now.sinceBoot }
  /// It starts on Monday at 00:00.
  var timeOfWeek: Interval { now.sinceBoot - .seconds(1000) }
  var isIdle: Bool { alarm == nil }

  func solicit(_ neighbour: Peer) { solicited.append(neighbour.address) }

  func deliver(_ reply: Span<UInt8>, to client: Client) {
    replies += [try? Message(reading: reply)].compactMap { $0 }
  }

  func adopt(
    _ settings: Settings = Settings(), routes: KeyValuePairs<String, [Server]>,
    portal: Portal? = nil, filter: Filter = .empty, overrides: Overrides = Overrides()
  ) {
    var settings = settings
    settings.upstreams = [first, second].compactMap { server in
      let domains = routes.filter { $0.value.contains { $0 === server } }.compactMap {
        Name($0.key)
      }
      let name = server.upstream.name
      var upstream = UpstreamSettings(name: name, url: WebAddress(scheme: "tls", host: name))
      upstream.matchDomains = domains.map(CompactName.init)
      return domains.isEmpty ? nil : upstream
    }
    let names = (settings.upstreams + (portal?.upstreams ?? [])).map(\.name)
    let used = [first, second, router].filter { names.contains($0.upstream.name) }
    resolver.adopt(
      Policy(settings, filter: filter, overrides: overrides, portal: portal),
      upstreams: used.map(\.upstream), at: now)
    settle()
  }

  func openPortal(for length: Interval, routes: KeyValuePairs<String, [Server]>) {
    let address = Endpoint(IPAddress(version4: 0xC0A8_0101), port: 53)
    adopt(routes: routes, portal: Portal(resolvers: [address], until: now + length))
  }

  func ask(
    _ name: String, type: RecordType = .a, wantsDNSSEC: Bool = false,
    from address: IPAddress = .loopbackVersion4
  ) {
    let query = MessageBuilder(
      name: name, type: type, additionals: [MessageBuilder.opt(wantsDNSSEC: wantsDNSSEC)]
    ).bytes
    resolver.handle(
      query.span, from: Client(Peer(address, port: 5000), channel: .udp), replyTo: self, at: now
    )
    settle()
  }

  /// Answers what `server` has waiting: everything, or one name.
  func answer(
    _ server: Server, only name: String? = nil, ttl: UInt32 = 300,
    _ change: (inout MessageBuilder) -> Void = { _ in }
  ) {
    for asked in server.waiting where name == nil || name == asked.question.name.description {
      server.waiting.removeAll { $0.ticket == asked.ticket }
      var response = MessageBuilder(
        flags: 0x8180, name: asked.question.name.description, type: asked.question.type,
        answers: [MessageBuilder.record(.a, ttl: ttl, [192, 0, 2, server === first ? 1 : 2])])
      change(&response)
      let bytes = response.bytes
      server.upstream.received(bytes.span, for: asked.ticket, at: now)
    }
    settle()
  }

  func answer(_ server: Server, with code: ResponseCode, authorities: [[UInt8]] = []) {
    answer(server) {
      $0.flags = 0x8180 | code.rawValue
      $0.answers = []
      $0.authorities = authorities
    }
  }

  func fail(_ server: Server, _ scope: UpstreamError.Scope) {
    let tickets = exchange(&server.waiting, with: []).map(\.ticket)
    server.upstream.failed(tickets, with: UpstreamError("scripted", scope, "failed"), at: now)
    settle()
  }

  /// Puts an answer from the first server in the cache.
  func warm(_ name: String, ttl: UInt32 = 300) {
    ask(name)
    answer(first, ttl: ttl)
    replies = []
  }

  func wait(milliseconds: Int) {
    let end = now + .milliseconds(milliseconds)
    while let due = alarm, due <= end {
      now = max(now, due)
      alarm = nil
      resolver.advance(to: now)
      settle()
    }
    now = end
  }

  func takeReplies() -> [Message] { exchange(&replies, with: []) }

  /// The replies since the last call, as `192.0.2.1 300`, or a code, then any Extended DNS Error.
  func heard() -> [String] {
    takeReplies().map { reply in
      let gist = reply.answers.first.map { "\($0.data) \($0.ttl)" } ?? "\(reply.responseCode)"
      return gist + reply.extendedErrors.map { " error \($0.code)" }.joined()
    }
  }

  func settle() {
    first.depart(at: now)
    second.depart(at: now)
    router.depart(at: now)
  }
}
