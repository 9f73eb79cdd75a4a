import Platform
import Primitives
import TextTools

/// Keeps the sessions in `sessions.json` in the state folder, and writes them off the control loop.
package final class SessionStore {
  private static let version = 1
  private static let sizeLimit = 1 << 20
  /// How far the file's `last_seen` may lag, which spares an SD card a write for each request.
  private static let activityLag = Interval.hours(1)

  /// A change is on disk only after `save`.
  package var sessions = Sessions()

  private let folder: StateFolder
  private let loop: EventLoop
  private var lastWrite: Instant
  private var isWriting = false
  private var waiting: [(Failure?) -> Void] = []
  private lazy var retry = RetryTimer(on: loop) { [unowned self] in save { _ in } }

  package init(in folder: StateFolder, loop: EventLoop) {
    self.folder = folder
    self.loop = loop
    lastWrite = loop.now
    guard Files.status(of: path) != nil else { return }
    do { sessions = Sessions(try Self.read(path)) } catch {
      Log.warning("browsers must sign in again: \(error)")
    }
  }

  /// Calls back once the sessions are on disk, or with the reason why not. Then it keeps trying.
  package func save(completion: @escaping (Failure?) -> Void) {
    waiting.append(completion)
    writeNext()
  }

  /// Saves when sessions were last seen, if that is due.
  package func saveActivity() {
    if loop.now - lastWrite >= Self.activityLag { save { _ in } }
  }

  private var path: String { Files.join(folder.path, "sessions.json") }

  /// One write at a time. Changes that arrive meanwhile share the next.
  private func writeNext() {
    guard !isWriting, !waiting.isEmpty else { return }
    isWriting = true
    lastWrite = loop.now
    let completions = waiting
    waiting = []
    loop.offload { [path, records = sessions.records, refusal = folder.failure] () -> Failure? in
      if let refusal { return refusal }
      do throws(Failure) { try Self.write(records, to: path) } catch { return error }
      return nil
    } completion: { [self] failure in
      isWriting = false
      if let failure, !retry.isRetrying { Log.warning("sessions are not being saved: \(failure)") }
      if failure == nil { retry.succeeded() } else { retry.failed() }
      for completion in completions { completion(failure) }
      writeNext()
    }
  }

  private static func write(_ records: [Session], to path: String) throws(Failure) {
    let entries = records.map {
      [
        "digest": $0.digest, "token": $0.token, "password": $0.password, "created": $0.created,
        "last_seen": $0.lastSeen, "address": $0.address, "browser": $0.browser,
      ] as JSON
    }
    let document: JSON = ["version": version, "sessions": entries]
    try Files.write(Array((document.prettyText + "\n").utf8), to: path)
  }

  private static func read(_ path: String) throws(Failure) -> [Session] {
    let document = (try? JSON(parsing: Files.read(path, limit: sizeLimit))) ?? .null
    guard document["version"].integer == version, let entries = document["sessions"].array else {
      throw Failure("\(path.printable) cannot be read as sessions in format \(version)")
    }
    return entries.prefix(Sessions.limit).compactMap { entry in
      guard let digest = entry["digest"].string, let token = entry["token"].string,
        let created = entry["created"].string.flatMap({ Timestamp($0) }),
        let lastSeen = entry["last_seen"].string.flatMap({ Timestamp($0) }),
        let address = entry["address"].string.flatMap({ IPAddress($0) }),
        let browser = entry["browser"].string
      else { return nil }
      return Session(
        digest: digest, token: token, password: entry["password"].string, created: created,
        lastSeen: lastSeen, address: address, browser: browser)
    }
  }
}
