import Platform
import Primitives

/// The state folder, which one process at a time may use. One that cannot be written is still
/// read.
package final class StateFolder {
  package let path: String
  /// Why it cannot be written.
  package private(set) var failure: Failure?
  private var lock: File?

  /// Throws if another pinion has the folder.
  package init(at path: String) throws(Failure) {
    self.path = path
    try claim()
    if let failure { Log.warning("\(failure). \(Self.consequence)") }
  }

  static let consequence = "Nothing new is kept across restarts until state_dir can be written."

  /// Whether a file may be in a folder. One that is out of reach counts, since it must not be taken
  /// for an empty one.
  static func mayHold(_ file: String, in folder: String) -> Bool {
    Files.status(of: folder)?.isFolder == true && Files.mayExist(file)
  }

  /// Takes the folder for this process, if it can be written by now.
  func claim() throws(Failure) {
    guard lock == nil || failure != nil else { return }
    // A volume may have been mounted over the folder that was locked.
    if let held = lock?.status, let now = Files.status(of: path),
      held.device != now.device || held.inode != now.inode
    {
      lock = nil
    }
    if lock == nil { try takeLock() }
    guard lock != nil else { return }
    do { _ = try File.temporary(in: path) } catch { return failure = error }
    failure = nil
    Replacement.removeLeftovers(in: path)
  }

  private func takeLock() throws(Failure) {
    let folder: File
    do {
      try Files.makeFolder(path)
      folder = try File(reading: path)
    } catch { return failure = error }
    guard folder.lock() else {
      let refusal = Failure(
        "another pinion is using the state folder \(path.printable). Stop it, or give this one its "
          + "own state_dir")
      failure = refusal
      throw refusal
    }
    lock = folder
  }
}
