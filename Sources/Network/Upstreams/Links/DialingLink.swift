import Forwarding
import Platform

/// A link over TCP, which connects when it has something to send.
protocol DialingLink: UpstreamLink {
  var upstream: Upstream { get }
  var dialer: Dialer { get }
  var backlog: Backlog { get set }
  var isConnected: Bool { get }

  func open(_ socket: Socket) throws(UpstreamError)
  func sendBacklog()
  /// Closes, and gives up every ticket, sent or not.
  func disconnect() -> [Ticket]
}

extension DialingLink {
  var isLossy: Bool { false }

  func send(_ ticket: Ticket) {
    backlog.add(ticket, for: upstream)
    if isConnected {
      if dialer.addresses.isDue {
        dialer.checkAddress { [weak self] in self?.fail(with: .interrupted) }
      }
      return sendBacklog()
    }
    dialer.dial { [unowned self] outcome in
      do throws(UpstreamError) { try open(outcome.get()) } catch {
        upstream.endedConnecting(isConnected: false, at: dialer.loop.now)
        fail(with: error)
      }
    }
  }

  func reset() {
    _ = disconnect()
    dialer.reset()
  }

  func fail(_ tickets: [Ticket] = [], with error: UpstreamError) {
    upstream.failed(tickets + disconnect(), with: error, at: dialer.loop.now)
  }
}
