import Primitives

/// Holds each address to one wrong guess for each `cost`, after the first few.
///
/// A right token waits as long as a wrong one would. Otherwise a guesser could tell them apart
/// without waiting.
struct LoginThrottle {
  /// Addresses beyond these share one account.
  private static let accountLimit = 1024

  private let cost: Interval
  private let allowance: Interval
  private let longestWait: Interval
  /// When each address will have paid for its wrong guesses.
  private var debts: [IPAddress: Instant] = [:]

  /// The defaults are those for tokens. `burst` guesses need not wait.
  init(cost: Interval = .seconds(1), burst: Int = 6, longestWait: Interval = .seconds(3)) {
    self.cost = cost
    allowance = cost * (burst - 1)
    self.longestWait = longestWait
  }

  /// How long to hold the answer back, or nil if the attempt is to be refused without an answer.
  mutating func delay(for peer: IPAddress, isRight: Bool, at now: Instant) -> Interval? {
    if debts.count >= Self.accountLimit { debts = debts.filter { $0.value > now } }
    let account = account(of: peer)
    let paid = max(debts[account] ?? now, now)
    let wait = max(paid - now - allowance, .zero)
    guard wait <= longestWait else { return nil }
    if !isRight { debts[account] = paid + cost }
    return wait
  }

  /// Takes back a guess that was counted as wrong before that was known.
  mutating func refund(_ peer: IPAddress) {
    let account = account(of: peer)
    debts[account] = debts[account].map { $0 - cost }
  }

  private func account(of peer: IPAddress) -> IPAddress {
    // One host has a whole /64 to choose from.
    let own = peer.isVersion4 || peer.isLoopback ? peer : IPAddress(high: peer.high, low: 0)
    return debts.count < Self.accountLimit || debts[own] != nil ? own : .anyVersion4
  }
}

/// Limits guesses at the password, for each address and for all together, since a person chose it.
///
/// One address gets less than the total, so it cannot shut the others out. Tokens, links and sessions
/// do not pass through here, so no number of guessers can shut those out.
struct PasswordThrottle {
  static let retryAfter = Interval.seconds(15)

  private var each = LoginThrottle(cost: retryAfter, burst: 6, longestWait: .zero)
  private var all = LoginThrottle(cost: .seconds(5), burst: 30, longestWait: .zero)

  /// Whether the guess may be checked. It counts as wrong until it is refunded, so that guesses that
  /// are made side by side gain nothing.
  mutating func admit(_ peer: IPAddress, at now: Instant) -> Bool {
    guard each.delay(for: peer, isRight: false, at: now) != nil else { return false }
    if all.delay(for: .anyVersion4, isRight: false, at: now) != nil { return true }
    each.refund(peer)
    return false
  }

  mutating func refund(_ peer: IPAddress) {
    each.refund(peer)
    all.refund(.anyVersion4)
  }
}
