import Filtering
import Platform
import Primitives
import Settings
import Synchronization

/// Compiles a large list in a child process, whose memory goes back to the system when it ends.
package enum CompilerProcess {
  /// The hidden command. It gets the text, the index and a scratch file as descriptors 3 to 5.
  package static let command = "compile-list"

  /// Up to here, compiling takes less time and memory than starting a process.
  private static let smallList = 128 << 10
  private static let badListStatus: Int32 = 2
  /// One child at a time, so that many lists need no more memory than the largest.
  private static let turn = Mutex(())

  /// A list that is `isUrgent` keeps DNS from starting, so it does not yield to other work.
  static func compile(
    _ text: FileStore, options: ListSource, index: File, scratch: File, isUrgent: Bool
  ) throws(Failure) {
    let words = [command] + arguments(for: options) + [isUrgent ? "urgent" : "background"]
    let files = [text.file, index, scratch]
    // Without /proc there is no way to start the child.
    guard text.count > smallList || isPacked(text),
      let outcome = turn.withLock({ _ in
        try? ChildProcess.run(ChildProcess.ownExecutable, words, files: files)
      })
    else { return try compileHere(files, options: options) }
    guard outcome.status != 0 else { return }
    let message = outcome.output.trimmed.printable
    throw Failure(
      message.isEmpty
        ? "the process that compiles it ended with status \(outcome.status)" : message,
      kind: outcome.status == badListStatus ? .usage : .runtime)
  }

  static func arguments(for options: ListSource) -> [String] {
    [
      options.format.rawValue, options.subdomains.map(String.init) ?? "default",
      "\(options.trusted)",
    ]
  }

  /// The child's side. Returns its exit status.
  package static func main(arguments: [String]) -> Int32 {
    guard arguments.count == 4, let format = ListFormat(rawValue: arguments[0]) else {
      Terminal.printError("pinion runs \(command) by itself. Try \"pinion lists\"")
      return badListStatus
    }
    ChildProcess.endWithParent()
    if arguments[3] != "urgent" { ChildProcess.lowerPriority() }
    let options = ListSource(
      source: "", subdomains: Bool(arguments[1]), trusted: Bool(arguments[2]) ?? false,
      format: format)
    let files = zip(3..., ["the list", "its index", "a scratch file"]).map(
      File.init(adopting:path:))
    do { try compileHere(files, options: options) } catch {
      Terminal.printError(error.message)
      return error.kind == .usage ? badListStatus : 1
    }
    return 0
  }

  private static func compileHere(_ files: [File], options: ListSource) throws(Failure) {
    try ListCompiler.compile(
      FileStore(files[0]), options: options, into: FileStore(files[1]), scratch: FileStore(files[2])
    )
  }

  /// A small gzip file can hold a large list.
  private static func isPacked(_ text: FileStore) -> Bool {
    var start = ByteBuffer()
    return (try? text.read(0..<1, into: &start)) != nil && start[0] == 0x1F
  }
}
