import Glibc
import Primitives

package enum PortOwner {
  /// The name of a process that listens on a port, cut to 15 bytes as the kernel has it. Only root
  /// sees other users' processes, so a service's user, which usually has its name, stands in.
  package static func name(_ kind: Socket.Kind, port: UInt16) -> String? {
    let rows = listeners(kind, port: port)

    let sockets = rows.map { "socket:[\($0[9])]" }
    let owner = Files.names(in: "/proc").first { process in
      Int(process) != nil
        && Files.names(in: "/proc/\(process)/fd").contains {
          sockets.contains(Files.linkTarget(of: "/proc/\(process)/fd/\($0)") ?? "")
        }
    }
    if let owner { return try? Files.readText("/proc/\(owner)/comm", limit: 64).trimmed }
    let service = rows.compactMap { uid_t($0[7]) }.first { (1..<1000).contains($0) }
    return service.flatMap(getpwuid).map { String(cString: $0.pointee.pw_name) }
  }

  /// Whose sockets listen on a TCP port, at any address.
  package static func users(listeningOn port: UInt16) -> Set<UserID> {
    Set(listeners(.stream, port: port).map { UserID($0[7]) ?? .max })
  }

  /// Rows of the kernel's tables of sockets, as fields.
  private static func listeners(_ kind: Socket.Kind, port: UInt16) -> [[Substring]] {
    let table = kind == .stream ? "tcp" : "udp"
    let listening = kind == .stream ? "0A" : "07"
    let suffix = ":" + port.padded(to: 4, radix: 16).uppercased()
    return [table, table + "6"]
      .flatMap { ((try? Files.readText("/proc/net/\($0)", limit: 16 << 20)) ?? "").fields("\n") }
      .map { $0.split(separator: " ") }
      .filter { $0.count > 9 && $0[1].hasSuffix(suffix) && $0[3] == listening }
  }
}
