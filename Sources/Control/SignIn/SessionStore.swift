import Platform
import Primitives
import TextTools

/// Keeps the sessions in `sessions.json` in the state folder.
package final class SessionStore {
  private static let version = 1
  private static let sizeLimit = 1 << 20
  /// How far the file's `last_seen` may lag, which spares an SD card a write for each request.
  private static let activityLag = Interval.hours(1)

  /// A change is on disk only after `save`.
  package var sessions = Sessions()

  private let path: String
  private let writer: StateFileWriter
  private let loop: EventLoop
  private var lastWrite: Instant

  package init(in folder: StateFolder, loop: EventLoop) {
    self.loop = loop
    path = Files.join(folder.path, "sessions.json")
    writer = StateFileWriter(of: "sessions", at: path, in: folder, loop: loop)
    lastWrite = loop.now
    guard Files.status(of: path) != nil else { return }
    do { sessions = try Self.read(path) } catch {
      // The file may have revoked any cookie that exists by now.
      sessions = Sessions(revoked: RevokedCookies(horizon: Clock.wall + Session.lifetime))
      Log.warning("browsers must sign in again: \(error)")
    }
  }

  /// Calls back once the sessions are on disk, or with the reason why not. Then it keeps trying.
  package func save(completion: @escaping (Failure?) -> Void) {
    lastWrite = loop.now
    writer.save(
      { [path, sessions] () throws(Failure) in try Self.write(sessions, to: path) },
      completion: completion)
  }

  /// Saves when sessions were last seen, if that is due.
  package func saveActivity() {
    if loop.now - lastWrite >= Self.activityLag { save { _ in } }
  }

  private static func write(_ sessions: Sessions, to path: String) throws(Failure) {
    let entries = sessions.records.map {
      [
        "digest": $0.digest, "token": $0.token, "password": $0.password, "created": $0.created,
        "last_seen": $0.lastSeen, "address": $0.address, "browser": $0.browser,
      ] as JSON
    }
    let revoked = sessions.revoked.entries.map {
      ["digest": $0.digest, "expires": $0.expires] as JSON
    }
    let document: JSON = [
      "version": version, "sessions": entries, "revoked": revoked,
      "revoked_horizon": sessions.revoked.horizon,
    ]
    try Files.write(document.fileContent, to: path)
  }

  private static func read(_ path: String) throws(Failure) -> Sessions {
    let document = (try? JSON(parsing: Files.read(path, limit: sizeLimit))) ?? .null
    guard document["version"].integer == version, let entries = document["sessions"].array,
      let revoked = revokedCookies(in: document)
    else {
      throw Failure("\(path.printable) cannot be read as sessions in format \(version)")
    }
    return Sessions(entries.prefix(Sessions.limit).compactMap(session), revoked: revoked)
  }

  private static func session(in entry: JSON) -> Session? {
    guard let digest = entry["digest"].string, let token = entry["token"].string,
      let created = time(in: entry["created"]), let lastSeen = time(in: entry["last_seen"]),
      let address = entry["address"].string.flatMap({ IPAddress($0) }),
      let browser = entry["browser"].string
    else { return nil }
    return Session(
      digest: digest, token: token, password: entry["password"].string, created: created,
      lastSeen: lastSeen, address: address, browser: browser)
  }

  /// All of them or nil, since one that was skipped would sign its browser in again.
  private static func revokedCookies(in document: JSON) -> RevokedCookies? {
    guard let entries = document["revoked"].array else { return nil }
    var revoked = RevokedCookies(horizon: time(in: document["revoked_horizon"]))
    for entry in entries {
      guard let digest = entry["digest"].string, let expires = time(in: entry["expires"]) else {
        return nil
      }
      revoked.add(digest: digest, expires: expires)
    }
    return revoked
  }

  private static func time(in value: JSON) -> Timestamp? { value.string.flatMap { Timestamp($0) } }
}
