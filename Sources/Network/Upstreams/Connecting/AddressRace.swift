import Platform
import Primitives

/// Connects to whichever address accepts first (RFC 8305). Releasing it calls the race off.
final class AddressRace {
  /// Why no address accepted.
  struct Loss: Error, CustomStringConvertible {
    /// Whether something on the way said no, rather than this host having no way.
    private(set) var wasTurnedAway = false
    private var causes: [String] = []

    var description: String { causes.joined(separator: "; ") }

    fileprivate mutating func add(_ error: some Error, at endpoint: Endpoint) {
      causes.append("\(endpoint): \(error)")
      if error as? SystemError == .connectionRefused { wasTurnedAway = true }
    }
  }

  typealias Outcome = Result<Socket, Loss>
  /// Sends a protocol's first packet over UDP, where accepting means replying.
  typealias Greeting = (Socket) throws -> Void

  /// RFC 8305 §5.
  private static let stagger = Interval.milliseconds(250)

  private let loop: EventLoop
  private let interface: String?
  private let greeting: Greeting?
  private let completion: (Outcome) -> Void
  private var waiting: ArraySlice<Endpoint>
  private var attempts: [Int32: Socket] = [:]
  private var loss = Loss()
  private lazy var timer = Timer(on: loop) { [unowned self] in startNext() }

  /// Over TCP, or with a `greeting` over UDP. `completion` never runs inside this call.
  init(
    _ endpoints: [Endpoint], through interface: String? = nil, greeting: Greeting? = nil,
    on loop: EventLoop, completion: @escaping (Outcome) -> Void
  ) {
    self.greeting = greeting
    self.interface = interface
    self.loop = loop
    self.completion = completion
    waiting = endpoints[...]
    timer.arm(after: .zero)
  }

  deinit { cancelAttempts() }

  private func startNext() {
    while let endpoint = waiting.popFirst() {
      do {
        let isTCP = greeting == nil
        let socket = try Socket.connecting(
          isTCP ? .stream : .datagram, to: endpoint, through: interface)
        try greeting?(socket)
        try loop.watch(socket.number, for: isTCP ? .writable : .readable) { [unowned self] _ in
          finish(socket, to: endpoint)
        }
        attempts[socket.number] = socket
        return timer.arm(after: Self.stagger)
      } catch {
        loss.add(error, at: endpoint)
      }
    }
    if attempts.isEmpty { completion(.failure(loss)) }
  }

  private func finish(_ socket: Socket, to endpoint: Endpoint) {
    if let error = socket.pendingError {
      loop.unwatch(socket.number)
      attempts[socket.number] = nil
      loss.add(error, at: endpoint)
      return startNext()
    }
    cancelAttempts()
    timer.cancel()
    completion(.success(socket))
  }

  private func cancelAttempts() {
    for descriptor in attempts.keys { loop.unwatch(descriptor) }
    attempts = [:]
  }
}
