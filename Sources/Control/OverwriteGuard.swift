import Platform
import Primitives

/// Keeps a file of the state folder from being replaced by a process that has not read it.
struct OverwriteGuard {
  /// Why the file has not been read. Saving would overwrite what may yet be recovered.
  var damage: Failure?

  /// What the file holds, in the plural, for messages.
  private let subject: String
  private let path: String
  private let folder: StateFolder
  /// Whether there was no file to read while the folder could not be used, as before a late mount.
  private var mayHaveMissedFile: Bool
  /// The folder as it was last seen. A volume may also be mounted over one that can be used.
  private var volume: FileStatus?

  /// Make it just before reading the file.
  init(of subject: String, at path: String, in folder: StateFolder) {
    self.subject = subject
    self.path = path
    self.folder = folder
    mayHaveMissedFile = folder.failure != nil && !StateFolder.mayHold(path, in: folder.path)
    volume = Files.status(of: folder.path)
  }

  /// Why the file must not be written now.
  mutating func refusal() -> Failure? {
    let present = Files.status(of: folder.path)
    if let volume, let present, volume.device != present.device || volume.inode != present.inode {
      mayHaveMissedFile = true
    }
    volume = present ?? volume
    if mayHaveMissedFile, folder.failure == nil {
      mayHaveMissedFile = false
      if StateFolder.mayHold(path, in: folder.path) {
        damage = Failure("the saved \(subject) were out of reach when pinion started. Restart it")
      }
    }
    return damage ?? folder.failure
  }
}
