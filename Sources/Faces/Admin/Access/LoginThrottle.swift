import Primitives

/// Holds each address to one wrong token a second, after the first few.
///
/// A right token waits as long as a wrong one would. Otherwise a guesser could tell them apart
/// without waiting.
struct LoginThrottle {
  private static let cost = Interval.seconds(1)
  private static let allowance = Interval.seconds(5)
  private static let longestWait = Interval.seconds(3)
  /// Addresses beyond these share one account.
  private static let accountLimit = 1024

  /// When each address will have paid for its wrong guesses.
  private var debts: [IPAddress: Instant] = [:]

  /// How long to hold the answer back. Nil if the attempt is to be refused without an answer.
  mutating func delay(for peer: IPAddress, isRight: Bool, at now: Instant) -> Interval? {
    // One host has a whole /64 to choose from.
    var account = peer.isVersion4 || peer.isLoopback ? peer : IPAddress(high: peer.high, low: 0)
    if debts.count >= Self.accountLimit { debts = debts.filter { $0.value > now } }
    if debts.count >= Self.accountLimit, debts[account] == nil { account = .anyVersion4 }
    let paid = max(debts[account] ?? now, now)
    let wait = max(paid - now - Self.allowance, .zero)
    guard wait <= Self.longestWait else { return nil }
    if !isRight { debts[account] = paid + Self.cost }
    return wait
  }
}
