import Platform
import Primitives
import Settings
import TextTools

/// `edits.json` in the state folder.
package struct EditFile: Sendable {
  private static let version = 1
  private static let sizeLimit = 8 << 20

  package var edits: [Edit] = []
  /// The manual rules of a restore, until they are in their own file. With them here, one rename
  /// makes a restore happen whole.
  package var restoredRules = JSON.null

  package init(edits: [Edit] = [], restoredRules: JSON = .null) {
    self.edits = edits
    self.restoredRules = restoredRules
  }

  /// There are no edits before the file exists.
  package init(in stateFolder: String) throws(Failure) {
    let path = Self.path(in: stateFolder)
    guard Files.status(of: stateFolder)?.isFolder == true, Files.mayExist(path) else { return }
    do { try Files.checkReadable(path) } catch {
      if error == .permissionDenied {
        throw Failure(
          "cannot read \(path.printable): \(error). Run commands with sudo, and pinion as the owner of that folder"
        )
      }
    }
    do { try read(path) } catch {
      throw Failure("\(error). Mend or remove that file, and restart pinion")
    }
  }

  private mutating func read(_ path: String) throws(Failure) {
    let content = try Files.read(path, limit: Self.sizeLimit)
    do throws(Failure) {
      let document = try JSON(parsing: content)
      guard document["version"].integer == Self.version else {
        throw Failure("this is not a file of edits in format \(Self.version)")
      }
      edits = try Edit.all(in: document["edits"])
      restoredRules = document["restored_rules"]
    } catch { throw error.within(path.printable) }
  }

  /// They are on disk when this returns.
  package func write(in stateFolder: String) throws(Failure) {
    let document: JSON = ["version": Self.version, "edits": edits, "restored_rules": restoredRules]
    try Files.write(document.fileContent, to: Self.path(in: stateFolder))
  }

  package static func path(in folder: String) -> String { Files.join(folder, "edits.json") }
}
