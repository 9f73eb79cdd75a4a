import DNSWire
import Platform
import Primitives
import Settings
import TextTools

/// Keeps the self-service requests in `requests.json` in the state folder.
package final class RequestStore {
  private static let version = 1
  private static let sizeLimit = 1 << 20

  private let path: String
  private let writer: StateFileWriter
  private var requests = AllowRequests()

  init(in folder: StateFolder, loop: EventLoop) {
    path = Files.join(folder.path, "requests.json")
    writer = StateFileWriter(of: "self-service requests", at: path, in: folder, loop: loop)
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

  /// A last attempt at what is unsaved, as the process ends. It blocks.
  func flush() { writer.flush() }

  private func save(completion: @escaping () -> Void) {
    writer.save(
      { [path, waiting] () throws(Failure) in try Self.write(waiting, to: path) },
      completion: { _ in completion() })
  }

  private static func write(_ requests: [AllowRequest], to path: String) throws(Failure) {
    let entries = requests.map {
      [
        "id": $0.id, "name": $0.name.description, "client": $0.device.idText,
        "client_name": $0.deviceName, "time": $0.time,
      ] as JSON
    }
    let document: JSON = ["version": version, "requests": entries]
    try Files.write(document.fileContent, to: path)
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
