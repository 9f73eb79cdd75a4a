import Forwarding
import Primitives

/// The tickets that a link cannot send yet, by priority and then oldest first.
///
/// Tickets that are no longer wanted are dropped as it grows, so it stays within a small multiple
/// of `limits.in_flight`.
struct Backlog {
  private struct Queue {
    var tickets: [Ticket] = []
    var head = 0
    var tidyAt = 64

    var isEmpty: Bool { head == tickets.count }

    mutating func add(_ ticket: Ticket, for upstream: Upstream) {
      if tickets.count >= tidyAt {
        tickets.removeFirst(head)
        head = 0
        tickets.removeAll { !upstream.isWanted($0) }
        tidyAt = tickets.count * 2 + 64
      }
      tickets.append(ticket)
    }

    mutating func next() -> Ticket? {
      guard !isEmpty else { return nil }
      head += 1
      return tickets[head - 1]
    }
  }

  private var probes = Queue()
  private var normal = Queue()
  private var bulk = Queue()

  var isEmpty: Bool { probes.isEmpty && normal.isEmpty && bulk.isEmpty }

  mutating func add(_ ticket: Ticket, for upstream: Upstream) {
    switch ticket.priority {
    case .probe: probes.add(ticket, for: upstream)
    case .normal: normal.add(ticket, for: upstream)
    case .bulk: bulk.add(ticket, for: upstream)
    }
  }

  mutating func next(upTo lowest: Priority = .bulk) -> Ticket? {
    if let ticket = probes.next() { return ticket }
    if lowest >= .normal, let ticket = normal.next() { return ticket }
    return lowest == .bulk ? bulk.next() : nil
  }

  /// How long the oldest ticket that is still wanted has waited.
  func longestWait(for upstream: Upstream, at now: Instant) -> Interval {
    let oldest = [probes, normal, bulk].compactMap { queue in
      queue.tickets[queue.head...].lazy.compactMap(upstream.issueTime).first
    }
    return now - (oldest.min() ?? now)
  }

  mutating func takeAll() -> [Ticket] {
    defer { self = Backlog() }
    return [probes, normal, bulk].flatMap { $0.tickets[$0.head...] }
  }
}
