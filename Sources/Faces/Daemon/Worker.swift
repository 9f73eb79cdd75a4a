import Control
import Filtering
import Listeners
import Platform
import Primitives
import Resolution
import Synchronization
import Upstreams

/// One query loop on a thread of its own, with its listeners, resolver and upstream connections.
final class Worker {
  /// What a worker is given once.
  struct Resources: Sendable {
    var sockets: Ports.Share
    var loopCount: Int
    var feed: QueryFeed?
    var onPinMismatch: @Sendable () -> Void
  }

  let loop: EventLoop
  let resolver: Resolver
  let upstreams: LoopResolver
  private let table: ConnectionTable
  private let loopCount: Int
  private var udp: [DatagramListener] = []
  private var tcp: [StreamListener] = []
  private var dot: [StreamListener] = []
  private var doh: [DoHListener] = []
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
    for socket in resources.sockets.udp {
      udp.append(DatagramListener(socket, on: loop, resolver: resolver))
    }
    for socket in resources.sockets.tcp {
      tcp.append(try StreamListener(socket, on: loop, resolver: resolver, table: table))
    }
    for socket in resources.sockets.dot {
      dot.append(
        try StreamListener(
          socket, tls: configuration.dot, on: loop, resolver: resolver, table: table))
    }
    if let tls = configuration.doh {
      for socket in resources.sockets.doh {
        doh.append(try DoHListener(socket, tls: tls, on: loop, resolver: resolver, table: table))
      }
    }
    adopt(configuration)
  }

  func adopt(_ configuration: LoopConfiguration) {
    if resolver.policy.filter !== configuration.policy.filter {
      resolver.policy.filter.releasePages()
    }
    upstreams.adopt(configuration.policy, plan: configuration.forwarding)
    table.adopt(configuration.policy, loopCount: loopCount)
    for listener in dot { listener.tls = configuration.dot ?? listener.tls }
    for listener in doh { listener.tls = configuration.doh ?? listener.tls }
  }

  /// Stops listening, and calls `completion` once every waiting client's reply has left.
  func drain(within timeout: Interval, completion: @escaping () -> Void) {
    for listener in udp { listener.stop() }
    tcp = []
    dot = []
    doh = []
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
