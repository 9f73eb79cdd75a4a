import Configuration
import Importers
import OpenSSL
import Platform
import Primitives
import Profiles

extension Command {
  static let importSettings = Command(
    name: "import", summary: "Turn another DNS server's settings into a configuration",
    details: """
      Reads \(PeerImport.acceptedInputs). Also reads Apple DNS profiles in XML, binary or signed \
      form, and the NSPinnedDomains of an app's Info.plist, whose pins go to the servers that they \
      cover. Prints YAML, and lists on standard error whatever it could not carry over.
      """,
    arguments: [
      Argument("PATH", "A file, an archive or a folder", completion: .files),
      Argument(
        "MORE", "Further Apple files, to combine with it", count: .any, completion: .files),
    ],
    options: [
      Option(
        "ca-file", value: "FILE",
        "Save an Apple profile's private roots in this new file, and trust them",
        completion: .files)
    ], run: runImport)

  private static func runImport(_ invocation: Invocation) throws(Failure) -> Int32 {
    let path = try invocation.required("PATH")
    let isFolder = Files.status(of: path)?.isFolder == true
    let content = isFolder ? [] : try Files.readInput(path, limit: PeerImport.sizeLimit)
    if ProfileImport.recognizes(content) {
      try importProfiles(invocation, first: content)
      return 0
    }
    guard !invocation.has("MORE"), !invocation.has("ca-file") else {
      throw invocation.misuse("--ca-file and further files are only for Apple profiles.")
    }
    let result = try importing(path) { () throws(Failure) in
      if isFolder { return try PeerImport(folder: path) }
      return try PeerImport(content, named: Files.name(of: path), in: Files.folder(of: path))
    }
    Terminal.print(result.yaml)
    for note in result.notes { Terminal.printError(note.description) }
    return 0
  }

  private static func importing<Value>(_ path: String, _ read: () throws(Failure) -> Value)
    throws(Failure) -> Value
  {
    do { return try read() } catch { throw .usage("cannot import \(path.printable): \(error)") }
  }

  private static func importProfiles(_ invocation: Invocation, first: [UInt8]) throws(Failure) {
    var gathered = ProfileImport()
    for (index, path) in (invocation.values("PATH") + invocation.values("MORE")).enumerated() {
      let content = index == 0 ? first : try Files.readInput(path, limit: ProfileImport.sizeLimit)
      try importing(path) { () throws(Failure) in try gathered.add(content) }
    }
    var caFile: String?
    if let given = invocation.value("ca-file"), !gathered.roots.isEmpty {
      let path = Files.join(Files.workingFolder, given)
      let roots = gathered.roots.flatMap(\.pem.utf8)
      guard Files.status(of: path) == nil || (try? Files.read(path, limit: roots.count)) == roots
      else { throw .usage("\(given.printable) exists, with other content. Name a new file.") }
      try Files.write(roots, to: path, permissions: 0o644)
      caFile = path
    }
    let (document, notes) = gathered.configuration(caFile: caFile)
    Terminal.print(document.yaml)
    for note in notes { Terminal.printError(note) }
  }
}
