import Platform
import Primitives

extension Files {
  /// Reads a file that the user named, so that failing to is a mistake in usage.
  package static func readInput(_ path: String, limit: Int) throws(Failure) -> [UInt8] {
    do { return try read(path, limit: limit) } catch { throw .usage(error.message) }
  }
}
