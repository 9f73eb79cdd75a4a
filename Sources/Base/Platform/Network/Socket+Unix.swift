import CPinion
import Glibc

// Stream sockets with a name in the file system.
extension Socket {
  /// Listens for this user and root alone, in place of whatever had that name.
  package static func listening(at path: String) throws(SystemError) -> Socket {
    let socket = try unix()
    // Linux gives the name the mode of the socket, so it is never open to others.
    try systemCall { fchmod(socket.number, 0o600) }
    unlink(path)
    try withAddress(of: path) { bind(socket.number, $0, $1) }
    try systemCall { listen(socket.number, 64) }
    return socket
  }

  package static func connected(to path: String) throws(SystemError) -> Socket {
    let socket = try unix()
    try withAddress(of: path) { connect(socket.number, $0, $1) }
    return socket
  }

  private static func unix() throws(SystemError) -> Socket {
    let type = Int32(SOCK_STREAM.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
    return Socket(adopting: try systemCall { socket(AF_UNIX, type, 0) })
  }

  /// An address has room for 107 bytes, so a longer path goes by way of its folder's descriptor.
  private static func withAddress(
    of path: String, _ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32
  ) throws(SystemError) {
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    let room = MemoryLayout.size(ofValue: address.sun_path) - 1
    let folder =
      path.utf8.count <= room
      ? nil : Descriptor(try systemCall { open(Files.folder(of: path), O_RDONLY | O_CLOEXEC) })
    defer { withExtendedLifetime(folder) {} }
    let name = folder.map { "/proc/self/fd/\($0.number)/\(Files.name(of: path))" } ?? path
    guard name.utf8.count <= room else { throw SystemError(ENAMETOOLONG) }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: name.utf8) }
    try systemCall {
      withUnsafePointer(to: address) {
        $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
          call($0, socklen_t(MemoryLayout<sockaddr_un>.size))
        }
      }
    }
  }
}
