import Forwarding

/// The tickets that a link cannot send yet, oldest first.
///
/// Tickets that are no longer wanted are dropped as it grows, so it stays within a small multiple
/// of `limits.in_flight`.
struct Backlog {
  private var tickets: [Ticket] = []
  private var head = 0
  private var tidyAt = 64

  var isEmpty: Bool { head == tickets.count }

  mutating func add(_ ticket: Ticket, for upstream: Upstream) {
    if tickets.count >= tidyAt {
      tickets.removeFirst(exchange(&head, with: 0))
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

  mutating func takeAll() -> [Ticket] {
    defer { self = Backlog() }
    return Array(tickets[head...])
  }
}
