import Primitives

/// One browser that is signed in.
package struct Session: Equatable, Sendable {
  package static let lifetime = Interval.days(90)

  /// Of the cookie, which is never kept.
  let digest: String
  /// The fingerprint of the token that it began under.
  let token: String
  /// The salt of the password that it came from, directly or through a link.
  var password: String?
  package let created: Timestamp
  package internal(set) var lastSeen: Timestamp
  package internal(set) var address: IPAddress
  package let browser: String

  package var id: String { String(digest.prefix(16)) }
  package var expires: Timestamp { created + Self.lifetime }
}

/// The sessions, and the one-time links that open more. It does no I/O.
package struct Sessions: Sendable {
  /// The facts by which a session stands or falls.
  package struct Conditions {
    let signer: AdminToken?
    let token: String?
    let password: String?
    let now: Timestamp

    package init(token: AdminToken?, password: PasswordHash?, now: Timestamp) {
      signer = token
      self.token = token?.fingerprint
      self.password = password?.salt
      self.now = now
    }

    fileprivate func allow(_ session: Session) -> Bool {
      session.token == token && now < session.expires
        && (session.password == nil || session.password == password)
    }
  }

  /// What a browser has proved, and so what else ends its session.
  package struct Grant {
    fileprivate let password: String?
    /// Whether the browser gave the token itself. Its cookie is then signed, and so also works on
    /// replicas that share the token, and after the state folder is lost.
    fileprivate var isPortable = false

    package static var token: Grant { Grant(password: nil, isPortable: true) }
    package static func password(_ hash: PasswordHash) -> Grant { Grant(password: hash.salt) }
  }

  private struct Link {
    let digest: String
    let token: String?
    /// The ID of the session that made it.
    let issuer: String?
    let expires: Instant
  }

  package static let linkLifetime = Interval.minutes(10)
  /// Beyond these, the session that was seen longest ago ends, or the oldest link.
  static let limit = 100
  static let linkLimit = 16

  private(set) var records: [Session]
  private(set) var revoked: RevokedCookies
  /// In memory only, so that no crash can bring back one that was used.
  private var links: [Link] = []

  init(_ records: [Session] = [], revoked: RevokedCookies = RevokedCookies()) {
    self.records = records
    self.revoked = revoked
  }

  /// The sessions in force, the one seen last first.
  package func all(under conditions: Conditions) -> [Session] {
    records.filter(conditions.allow).sorted { $0.lastSeen > $1.lastSeen }
  }

  /// Finds a cookie's session, and notes that it was seen.
  package mutating func resume(
    cookie: String, from address: IPAddress, under conditions: Conditions
  )
    -> Session?
  {
    let digest = cookie.secretDigest
    guard let index = records.firstIndex(where: { $0.digest == digest }),
      conditions.allow(records[index])
    else { return nil }
    records[index].lastSeen = conditions.now
    records[index].address = address
    return records[index]
  }

  /// Gives a record to a signed cookie that has none here, so that it can be listed and ended.
  package mutating func adopt(
    cookie: String, from address: IPAddress, browser: String, under conditions: Conditions
  ) -> Session? {
    let digest = cookie.secretDigest
    guard let token = conditions.token,
      let expires = conditions.signer?.expiry(ofSignedCookie: cookie),
      !revoked.contains(digest: digest, expires: expires),
      !records.contains(where: { $0.digest == digest })
    else { return nil }
    let session = Session(
      digest: digest, token: token, password: nil, created: expires - Session.lifetime,
      lastSeen: conditions.now, address: address, browser: browser)
    return add(session, under: conditions) ? session : nil
  }

  /// Opens a session and returns its cookie, or nil if what was proved is no longer in force.
  package mutating func open(
    _ grant: Grant, from address: IPAddress, browser: String, under conditions: Conditions
  ) -> String? {
    guard let token = conditions.token else { return nil }
    let now = conditions.now
    let end = now + Session.lifetime
    let signed = grant.isPortable ? conditions.signer?.signedCookie(expiring: end) : nil
    let cookie = signed ?? "\(end.seconds).\(randomHexadecimal(bytes: 32))"
    let session = Session(
      digest: cookie.secretDigest, token: token, password: grant.password, created: now,
      lastSeen: now, address: address, browser: browser)
    return add(session, under: conditions) ? cookie : nil
  }

  package mutating func end(id: String) {
    guard let index = records.firstIndex(where: { $0.id == id }) else { return }
    let session = records.remove(at: index)
    revoked.add(digest: session.digest, expires: session.expires)
  }

  /// Carries a session over to the password that it has just set.
  package mutating func keep(id: String, under hash: PasswordHash) {
    guard let index = records.firstIndex(where: { $0.id == id && $0.password != nil }) else {
      return
    }
    records[index].password = hash.salt
  }

  /// Makes the code of a link. Its 128 bits are beyond guessing, so codes need no throttle.
  package mutating func makeLink(issuer: String?, under conditions: Conditions, at now: Instant)
    -> String
  {
    let code = randomHexadecimal(bytes: 16)
    let link = Link(
      digest: code.secretDigest, token: conditions.token, issuer: issuer,
      expires: now + Self.linkLifetime)
    links = links.suffix(Self.linkLimit - 1) + [link]
    return code
  }

  /// Uses a link up. A link ends with the session that made it and passes on that session's tie to
  /// the password. Otherwise someone who had learnt the password could outlast its change.
  package mutating func redeem(code: String, under conditions: Conditions, at now: Instant)
    -> Grant?
  {
    let digest = code.secretDigest
    guard let index = links.firstIndex(where: { $0.digest == digest }) else { return nil }
    let link = links.remove(at: index)
    guard now < link.expires, link.token == conditions.token else { return nil }
    guard let issuer = link.issuer else { return Grant(password: nil) }
    return all(under: conditions).first { $0.id == issuer }.map { Grant(password: $0.password) }
  }

  /// Makes room for a session and keeps it, unless it is not in force.
  private mutating func add(_ session: Session, under conditions: Conditions) -> Bool {
    guard conditions.allow(session) else { return false }
    records = all(under: conditions)
    for surplus in records.dropFirst(Self.limit - 1) { end(id: surplus.id) }
    records.insert(session, at: 0)
    return true
  }
}
