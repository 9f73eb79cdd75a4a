import Glibc
import Primitives

package enum PortOwner {
  /// The name of a process that listens on a port, cut to 15 bytes as the kernel has it. Only root
  /// sees other users' processes, so a service's user, which usually has its name, stands in.
  package static func name(_ kind: Socket.Kind, port: UInt16) -> String? {
    let listening = kind == .stream ? "0A" : "07"
    let suffix = ":" + port.padded(to: 4, radix: 16).uppercased()
    let rows = rows(of: kind == .stream ? "tcp" : "udp").filter {
      $0[1].hasSuffix(suffix) && $0[3] == listening
    }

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

  /// Whose process on this host has accepted a connection. Nil if none has by the deadline.
  package static func user(accepting socket: Socket, by deadline: Instant) -> UserID? {
    let inode = "\(socket.descriptor.status.inode)"
    repeat {
      let all = rows(of: "tcp")
      guard let own = all.first(where: { $0[9] == inode }) else { return nil }
      // Another host's end is not in the table, and one that waits to be accepted has no inode.
      let ends = [String(own[2]), String(own[1])]
      let mapped = ends.map { "0000000000000000FFFF0000" + $0 }
      let other = all.first {
        $0[9] != "0" && [ends, mapped].contains([String($0[1]), String($0[2])])
      }
      if let other { return UserID(other[7]) }
      Clock.sleep(.milliseconds(10))
    } while Clock.now < deadline
    return nil
  }

  /// The kernel's table of TCP or UDP sockets. Fields 1 and 2 are the local and remote address, 3 is the
  /// state, 7 the user and 9 the inode.
  private static func rows(of table: String) -> [[Substring]] {
    [table, table + "6"]
      .flatMap { ((try? Files.readText("/proc/net/\($0)", limit: 16 << 20)) ?? "").fields("\n") }
      .map { $0.split(separator: " ") }
      .filter { $0.count > 9 }
  }
}
