import Primitives

/// The cookies of sessions that were ended. A cookie that the token signed needs no record to be
/// valid, so removing its record is not enough.
struct RevokedCookies: Sendable {
  struct Entry: Sendable {
    let digest: String
    let expires: Timestamp
  }

  static let limit = 1000

  /// The one that was revoked first comes first.
  private(set) var entries: [Entry] = []
  /// Every cookie that expires by this time counts as revoked. It stands in for forgotten entries.
  private(set) var horizon: Timestamp?

  init(horizon: Timestamp? = nil) { self.horizon = horizon }

  func contains(digest: String, expires: Timestamp) -> Bool {
    if let horizon, expires <= horizon { return true }
    return entries.contains { $0.digest == digest }
  }

  mutating func add(digest: String, expires: Timestamp) {
    entries.append(Entry(digest: digest, expires: expires))
    guard entries.count > Self.limit else { return }
    let forgotten = entries.removeFirst().expires
    horizon = max(horizon ?? forgotten, forgotten)
  }
}
