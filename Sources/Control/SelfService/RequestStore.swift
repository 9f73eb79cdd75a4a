import DNSWire
import Platform
import Primitives
import Settings
import TextTools

/// Keeps the self-service requests in `requests.json` in the state folder, and writes them off the
/// control loop. What cannot be written stays in memory, and is tried again.
package final class RequestStore {
  private static let version = 1
  private static let sizeLimit = 1 << 20

  private let folder: StateFolder
  private let loop: EventLoop
  private var requests = AllowRequests()
  private var isWriting = false
  private var completions: [() -> Void] = []
  private lazy var retry = RetryTimer(on: loop) { [unowned self] in save {} }

  init(in folder: StateFolder, loop: EventLoop) {
    self.folder = folder
    self.loop = loop
    guard Files.status(of: path) != nil else { return }
    do { requests = AllowRequests(try Self.read(path)) } catch {
      Log.warning("devices must send their self-service requests again: \(error)")
    }
  }

  /// Oldest first.
  package var waiting: [AllowRequest] { requests.waiting(at: Clock.wall) }

  /// Calls `completion` once the file has been written, or that has failed.
  package func remove(id: String, completion: @escaping () -> Void) {
    requests.remove(id: id)
    save(completion: completion)
  }

  func add(_ request: AllowRequest, completion: @escaping () -> Void) throws(SelfServiceRefusal) {
    let previous = requests
    try requests.add(request)
    if requests == previous { completion() } else { save(completion: completion) }
  }

  private var path: String { Files.join(folder.path, "requests.json") }

  private func save(completion: @escaping () -> Void) {
    completions.append(completion)
    writeNext()
  }

  /// One write at a time. Changes that arrive meanwhile share the next.
  private func writeNext() {
    guard !isWriting, !completions.isEmpty else { return }
    isWriting = true
    let due = exchange(&completions, with: [])
    loop.offload { [path, waiting, refusal = folder.failure] () -> Failure? in
      if let refusal { return refusal }
      do throws(Failure) { try Self.write(waiting, to: path) } catch { return error }
      return nil
    } completion: { [self] failure in
      isWriting = false
      if let failure, !retry.isRetrying {
        Log.warning("self-service requests are not being saved: \(failure)")
      }
      if failure == nil { retry.succeeded() } else { retry.failed() }
      for completion in due { completion() }
      writeNext()
    }
  }

  private static func write(_ requests: [AllowRequest], to path: String) throws(Failure) {
    let entries = requests.map {
      [
        "id": $0.id, "name": $0.name.description, "client": $0.device.idText,
        "client_name": $0.deviceName, "time": $0.time,
      ] as JSON
    }
    let document: JSON = ["version": version, "requests": entries]
    try Files.write(Array((document.prettyText + "\n").utf8), to: path)
  }

  private static func read(_ path: String) throws(Failure) -> [AllowRequest] {
    let document = (try? JSON(parsing: Files.read(path, limit: sizeLimit))) ?? .null
    guard document["version"].integer == version, let entries = document["requests"].array else {
      throw Failure("\(path.printable) cannot be read as requests in format \(version)")
    }
    return entries.compactMap { entry in
      guard let id = entry["id"].string, let name = entry["name"].string.flatMap({ Name($0) }),
        let device = entry["client"].string.flatMap({ try? ClientMatcher(parsing: $0) }),
        let time = entry["time"].string.flatMap({ Timestamp($0) })
      else { return nil }
      return AllowRequest(
        id: id, name: CompactName(name), device: device, deviceName: entry["client_name"].string,
        time: time)
    }
  }
}
