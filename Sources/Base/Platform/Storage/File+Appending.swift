import Glibc
import Primitives

extension File {
  /// The longest write that a pipe takes whole, without mixing it with another writer's.
  package static var atomicWriteLimit: Int { Int(PIPE_BUF) }

  /// Opens a file to add to its end, or makes one with mode 0600. A named pipe blocks until it has
  /// a reader.
  package convenience init(appending path: String) throws(Failure) {
    let number = try systemCall(to: "write \(path.printable)") {
      open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, 0o600)
    }
    self.init(adopting: number, path: path)
  }

  package static func standardOutput() throws(Failure) -> File {
    let number = try systemCall(to: "write standard output") {
      fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
    }
    return File(adopting: number, path: "standard output")
  }

  /// Takes away all but the owner's rights and the group's right to read, if this process may.
  package func makePrivate() { fchmod(descriptor.number, status.permissions & 0o640) }

  /// Cuts off whatever lies beyond `size`, if that can be done.
  package func truncate(to size: Int) {
    if status.size > size { _ = ftruncate(descriptor.number, size) }
  }
}
