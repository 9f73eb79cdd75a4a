import Glibc
import Primitives

extension Files {
  /// Gives a file a second name. A symbolic link is not followed.
  package static func link(_ path: String, as name: String) throws(Failure) {
    try systemCall(to: "keep \(path.printable) as \(name.printable)") {
      linkat(AT_FDCWD, path, AT_FDCWD, name, 0)
    }
  }

  /// Sets the mode exactly, whatever the umask was.
  package static func setPermissions(_ permissions: UInt32, of path: String) throws(Failure) {
    try systemCall(to: "change the mode of \(path.printable)") { chmod(path, permissions) }
  }
}
