import CPinion
import Glibc
import Primitives

/// What systemd passes to a service and hears from it; see sd_notify(3) and sd_listen_fds(3). The
/// protocols are made to be spoken without libsystemd, which would add a megabyte of memory.
package struct ServiceManager {
  package let sockets: [Socket]
  /// How often the watchdog must hear from the process.
  package let watchdog: Interval?
  private let address: String?

  /// Takes the variables out of the environment, so that child processes do not act on them. Call it
  /// before other threads start.
  package init() {
    func take(_ name: String) -> String? {
      defer { Environment.remove(name) }
      return Environment.value(of: name)
    }
    let pid = String(getpid())
    let count = take("LISTEN_FDS").flatMap(UInt8.init) ?? 0
    sockets = (0..<Int32(take("LISTEN_PID") == pid ? count : 0)).map { index in
      let number = 3 + index
      _ = fcntl(number, F_SETFD, FD_CLOEXEC)
      _ = fcntl(number, F_SETFL, fcntl(number, F_GETFL) | O_NONBLOCK)
      return Socket(adopting: number)
    }
    let period = take("WATCHDOG_USEC").flatMap(UInt32.init).map { Interval.microseconds(Int($0)) }
    watchdog = take("WATCHDOG_PID") ?? pid == pid && period != .zero ? period : nil
    address = take("NOTIFY_SOCKET")
  }

  package func notifyReloading() {
    let monotonic = Clock.now.sinceBoot - Clock.timeAsleep
    notify("RELOADING=1\nMONOTONIC_USEC=\(monotonic.wholeMicroseconds)")
  }

  package func notify(_ state: String) {
    var target = sockaddr_un()
    guard var path = address.map({ Array($0.utf8) }), !path.isEmpty,
      path.count < MemoryLayout.size(ofValue: target.sun_path)
    else { return }
    if path[0] == UInt8(ascii: "@") { path[0] = 0 }
    target.sun_family = sa_family_t(AF_UNIX)
    withUnsafeMutableBytes(of: &target.sun_path) { $0.copyBytes(from: path) }
    let socket = Descriptor(socket(AF_UNIX, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0))
    withUnsafeBytes(of: &target) { bytes in
      _ = sendto(
        socket.number, state, state.utf8.count, Int32(MSG_DONTWAIT),
        bytes.baseAddress?.assumingMemoryBound(to: sockaddr.self),
        socklen_t(MemoryLayout<sa_family_t>.size + path.count))
    }
  }
}
