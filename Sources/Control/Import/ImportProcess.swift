import Configuration
import Importers
import Platform
import Primitives
import Settings
import TextTools

/// Reads another server's file in a child process, so that a large or hostile one costs the proxy
/// neither memory nor its life.
package enum ImportProcess {
  /// The hidden command. It gets the file as descriptor 3, and writes its result to descriptor 4. Its
  /// argument is the memory that it may take.
  package static let command = "read-import"

  /// What the child made of a file.
  struct Output: Sendable {
    let peer: String
    let yaml: String
    /// Each has a `severity` and a `text`.
    let notes: [JSON]
    /// Whether the YAML's general upstreams only stand in for the peer's.
    private let hasStandInUpstreams: Bool

    init(reading file: File) throws(Failure) {
      let document = try JSON(parsing: file.content(limit: ImportProcess.outputLimit))
      peer = document["peer"].string ?? ""
      yaml = document["yaml"].string ?? ""
      notes = document["notes"].array ?? []
      hasStandInUpstreams = document["has_stand_in_upstreams"] == .boolean(true)
    }

    /// What the peer had, as far as pinion's configuration can say it.
    func settings() throws(Failure) -> Settings {
      let source = SettingsSource(path: "the result", environment: [:])
      var settings = try source.load(document: Array(yaml.utf8), checkingFiles: false)
      if hasStandInUpstreams { settings.upstreams.removeAll { $0.isGeneral && $0.when == nil } }
      return settings
    }
  }

  static let commandAdvice =
    "Copy the file to pinion's machine, and run \"pinion import FILE\" there."

  private static let timeLimit = Interval.seconds(60)
  private static let memoryLimit = 384 << 20
  /// What is kept free in a container, for the proxy to grow while the child runs.
  private static let containerReserve = 8 << 20
  /// Room for the YAML and the notes at their limits.
  private static let outputLimit = 2 << 20
  private static let noteLengthLimit = 600
  private static let badFileStatus: Int32 = 2

  /// Blocks until the child has written `output`.
  static func run(on input: File, into output: File) throws(Failure) {
    let memory = availableMemory
    let outcome = try ChildProcess.run(
      ChildProcess.ownExecutable, [command, String(memory)], files: [input, output])
    switch outcome.status {
    case 0: return
    case badFileStatus: throw .usage(outcome.output.trimmed.printable)
    default:
      let advice =
        memory < memoryLimit ? "Raise the memory limit of pinion's container." : commandAdvice
      throw .usage(
        "reading the file was stopped, with status \(outcome.status). It may take at most "
          + "\(timeLimit.wholeSeconds) seconds and \(memory >> 20) MiB. \(advice)")
    }
  }

  /// The child must fail before its container is full, because Kubernetes then kills every process in it.
  private static var availableMemory: Int {
    guard let containerLimit = ControlGroup().memoryLimit else { return memoryLimit }
    let room = containerLimit - ProcessFigures.residentBytes - containerReserve
    // Linux takes a limit of 0 for none.
    return min(max(room, 1 << 20), memoryLimit)
  }

  /// The child's side. Returns its exit status.
  package static func main(memory: Int) -> Int32 {
    ChildProcess.endWithParent()
    ChildProcess.limit(time: timeLimit, memory: memory)
    do throws(Failure) {
      let input = File(adopting: 3, path: "the file")
      let result = try PeerImport(input.content(limit: PeerImport.sizeLimit))
      guard result.yaml.utf8.count <= Edit.sizeLimit else {
        throw .usage(
          "its settings are over the \(Edit.sizeLimit >> 10) KiB that edits can hold. \(commandAdvice)"
        )
      }
      // That warning is about the YAML by itself. The plan knows which upstreams pinion will have.
      let notes = result.notes.filter { $0 != .standInUpstreams(for: result.peer) }.map {
        note -> JSON in
        let text = String(note.text.unicodeScalars.prefix(noteLengthLimit))
        return ["severity": note.severity.rawValue, "text": text]
      }
      let document: JSON = [
        "peer": result.peer, "yaml": result.yaml, "notes": notes,
        "has_stand_in_upstreams": result.hasStandInUpstreams,
      ]
      let bytes = Array(document.text.utf8)
      try File(adopting: 4, path: "the result").write(bytes.span)
      return 0
    } catch {
      Terminal.printError(error.message)
      return badFileStatus
    }
  }
}

extension File {
  /// All of it, wherever its position is, since a parent and its child share that.
  fileprivate func content(limit: Int) throws(Failure) -> [UInt8] {
    let size = status.size
    guard size <= limit else { throw .usage("\(path) is larger than \(limit >> 20) MiB") }
    var content: [UInt8] = []
    content.reserveCapacity(size)
    var piece = ByteBuffer()
    while try read(into: &piece, limit: 65536, at: content.count) > 0 {
      content.append(piece.span)
      piece.truncate(to: 0)
    }
    return content
  }
}
