import Glibc

package enum Environment {
  package static func value(of name: String) -> String? { getenv(name).map { String(cString: $0) } }

  package static var all: [String: String] {
    var variables: [String: String] = [:]
    var cursor = environ
    while let entry = cursor.pointee {
      let parts = String(cString: entry).split(
        separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
      if parts.count == 2 { variables[String(parts[0])] = String(parts[1]) }
      cursor += 1
    }
    return variables
  }

  /// Only before other threads start.
  package static func remove(_ name: String) { unsetenv(name) }

  package static func exit(status: Int32) -> Never { Glibc.exit(status) }

  package static var user: UserID { geteuid() }
  package static var isRoot: Bool { geteuid() == 0 }

  package static var hostName: String {
    var bytes = [CChar](repeating: 0, count: 256)
    gethostname(&bytes, bytes.count - 1)
    return String(decoding: bytes.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
  }
}
