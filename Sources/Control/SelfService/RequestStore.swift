import DNSWire
import Platform
import Primitives
import Settings
import SharedState
import TextTools

/// Keeps the self-service requests in `requests.json` in the state folder.
package final class RequestStore {
  private static let version = 1
  private static let sizeLimit = 1 << 20

  /// Set while requests are shared.
  weak var replication: Replication?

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
    let removals = waiting.filter { $0.id == id }.map { SharedRecord.Content($0.sharedKey, nil) }
    requests.remove(id: id)
    save(sharing: removals, completion: completion)
  }

  func add(_ request: AllowRequest, completion: @escaping () -> Void) throws(SelfServiceRefusal) {
    try requests.add(request)
    guard waiting.contains(request) else { return completion() }
    save(sharing: [request.shared], completion: completion)
  }

  /// Takes the requests that all replicas have, oldest first.
  func replace(with shared: [AllowRequest]) {
    requests = AllowRequests(shared.filter { Clock.wall - $0.time < AllowRequests.lifetime })
    save(sharing: []) {}
  }

  /// A last attempt at what is unsaved, as the process ends. It blocks.
  func flush() { writer.flush() }

  private func save(sharing changes: [SharedRecord.Content], completion: @escaping () -> Void) {
    let finish: (Failure?) -> Void = { _ in completion() }
    writer.save(
      { [path, waiting] () throws(Failure) in try Self.write(waiting, to: path) },
      completion: replication?.record(changes, completion: finish) ?? finish)
  }

  private static func write(_ requests: [AllowRequest], to path: String) throws(Failure) {
    let document: JSON = ["version": version, "requests": requests.map(\.entry)]
    try Files.write(document.fileContent, to: path)
  }

  private static func read(_ path: String) throws(Failure) -> [AllowRequest] {
    let document = (try? JSON(parsing: Files.read(path, limit: sizeLimit))) ?? .null
    guard document["version"].integer == version, let entries = document["requests"].array else {
      throw Failure("\(path.printable) cannot be read as requests in format \(version)")
    }
    return entries.compactMap(AllowRequest.init)
  }
}

extension AllowRequest {
  /// As it is saved and shared.
  var entry: JSON {
    [
      "id": id, "name": name.description, "client": device.idText, "client_name": deviceName,
      "time": time,
    ]
  }

  init?(entry: JSON) {
    guard let id = entry["id"].string, let name = entry["name"].string.flatMap({ Name($0) }),
      let device = entry["client"].string.flatMap({ try? ClientMatcher(parsing: $0) }),
      let time = entry["time"].string.flatMap({ Timestamp($0) })
    else { return nil }
    self.init(
      id: id, name: CompactName(name), device: device, deviceName: entry["client_name"].string,
      time: time)
  }
}
