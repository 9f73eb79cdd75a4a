import Control
import Filtering
import Listeners
import Platform
import Primitives
import Resolution
import Settings
import Synchronization
import Trust
import Upstreams

/// One query loop on a thread of its own, with its listeners, resolver and upstream connections.
final class Worker {
  /// What a worker is given once.
  struct Resources: Sendable {
    var listeners: [Ports.Listener]
    var loopCount: Int
    var feed: QueryFeed?
    var onPinMismatch: @Sendable () -> Void
  }

  private enum Listener {
    case udp(DatagramListener)
    case tcp(StreamListener)
    case dot(StreamListener)
    case doh(DoHListener)
    case dohPlain(DoHListener)
  }

  let loop: EventLoop
  let resolver: Resolver
  let upstreams: LoopResolver
  private let table: ConnectionTable
  private let loopCount: Int
  /// By their sockets' descriptors.
  private var listeners: [Int32: Listener] = [:]
  private var drainTimer: Timer?

  /// Returns once the worker is listening.
  static func start(
    _ resources: Resources, _ configuration: LoopConfiguration, restoring snapshot: CacheFile?
  ) throws(Failure)
    -> LoopHandle<Worker>
  {
    let started = Promise<Result<LoopHandle<Worker>, Failure>>()
    // The thread's closure lives as long as it does, and must not keep the first lists alive.
    let handover = Mutex<(Resources, LoopConfiguration)?>((resources, configuration))
    try Thread.detach(name: "pinion-loop") {
      Thread.preferShortTurns()
      do throws(Failure) {
        let worker = try handover.withLock { $0.take() }.map(Worker.init)
        guard let worker else { return }
        snapshot?.restore(into: worker.resolver, at: Clock.now)
        started.fulfil(.success(LoopHandle(worker, on: worker.loop)))
        worker.loop.run()
      } catch { started.fulfil(.failure(error)) }
    }
    guard let outcome = started.wait(timeout: .minutes(5)) else {
      throw Failure("a query loop did not start")
    }
    return try outcome.get()
  }

  private init(_ resources: Resources, _ configuration: LoopConfiguration) throws(Failure) {
    loop = try EventLoop()
    upstreams = LoopResolver(on: loop, feed: resources.feed, loopCount: resources.loopCount)
    resolver = upstreams.resolver
    upstreams.onPinMismatch = resources.onPinMismatch
    table = ConnectionTable(on: loop, resolver: resolver, budget: upstreams.budget)
    loopCount = resources.loopCount
    try listen(on: resources.listeners, configuration)
    adopt(configuration)
  }

  func adopt(_ configuration: LoopConfiguration) {
    if resolver.policy.filter !== configuration.policy.filter {
      resolver.policy.filter.releasePages()
    }
    upstreams.adopt(configuration.policy, plan: configuration.forwarding)
    resolver.adopt(configuration.devices, at: Clock.now)
    table.adopt(configuration.policy, loopCount: loopCount)
    for case .dot(let listener) in listeners.values {
      listener.tls = configuration.dot ?? listener.tls
    }
    for case .doh(let listener) in listeners.values {
      listener.tls = configuration.doh ?? listener.tls
    }
  }

  /// Listens on these sockets, and no longer on others. Connections that are open stay so.
  func listen(on wanted: [Ports.Listener], _ configuration: LoopConfiguration) throws(Failure) {
    stopListening(except: Set(wanted.map(\.socket.number)))
    for port in wanted where listeners[port.socket.number] == nil {
      listeners[port.socket.number] = try makeListener(port, configuration)
    }
  }

  private func stopListening(except kept: Set<Int32>) {
    for number in listeners.keys where !kept.contains(number) {
      // Queries that wait keep a UDP listener alive, so releasing it would not stop it.
      if case .udp(let listener) = listeners[number] { listener.stop() }
      listeners[number] = nil
    }
  }

  private func makeListener(_ port: Ports.Listener, _ configuration: LoopConfiguration)
    throws(Failure) -> Listener?
  {
    func stream(_ tls: TLSServer?) throws(Failure) -> StreamListener {
      try StreamListener(port.socket, tls: tls, on: loop, resolver: resolver, table: table)
    }
    func http(_ tls: TLSServer?) throws(Failure) -> DoHListener {
      try DoHListener(port.socket, tls: tls, on: loop, resolver: resolver, table: table)
    }
    switch port.service {
    case .dns where port.socket.kind == .datagram:
      return .udp(DatagramListener(port.socket, on: loop, resolver: resolver))
    case .dns: return .tcp(try stream(nil))
    case .dot where configuration.dot != nil: return .dot(try stream(configuration.dot))
    case .doh where configuration.doh != nil: return .doh(try http(configuration.doh))
    case .dohPlain: return .dohPlain(try http(nil))
    case .dot, .doh, .admin: return nil
    }
  }

  /// Stops listening, and calls `completion` once every waiting client's reply has left.
  func drain(within timeout: Interval, completion: @escaping () -> Void) {
    stopListening(except: [])
    drainTimer = Timer(on: loop) { [unowned self, deadline = loop.now + timeout] in
      if resolver.hasWaitingClients {
        if loop.now >= deadline { resolver.abandonClients(at: loop.now) }
        drainTimer?.arm(after: .milliseconds(10))
      } else {
        resolver.flushQueryLog()
        loop.afterEvents(completion)
      }
    }
    drainTimer?.arm(after: .zero)
  }
}
