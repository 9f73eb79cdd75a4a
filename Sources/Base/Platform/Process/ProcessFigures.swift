import Glibc
import Primitives

/// What the kernel says about this process. Each figure is 0 without `/proc`.
package enum ProcessFigures {
  package static var residentBytes: Int {
    let fields = (try? Files.readText("/proc/self/statm", limit: 4096))?.fields(" ") ?? []
    return (fields.dropFirst().first.flatMap { Int($0) } ?? 0) * Int(getpagesize())
  }

  /// Without the one that lists them.
  package static var openDescriptors: Int { max(Files.names(in: "/proc/self/fd").count - 1, 0) }

  package static var descriptorLimit: Int { sysconf(Int32(_SC_OPEN_MAX)) }
}
