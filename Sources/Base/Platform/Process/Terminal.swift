import Glibc
import Primitives

/// Standard output and standard error, unbuffered.
package enum Terminal {
  /// Adds a line end. False once nobody reads any more, as behind `head`.
  @discardableResult
  package static func print(_ line: String = "") -> Bool { write(Array((line + "\n").utf8)) }

  @discardableResult
  package static func write(_ bytes: [UInt8]) -> Bool {
    (try? writeFully(bytes.span, to: STDOUT_FILENO)) != nil
  }

  /// Adds a line end.
  package static func printError(_ line: String) {
    let bytes = Array((line + "\n").utf8)
    try? writeFully(bytes.span, to: STDERR_FILENO)
  }

  package static var isInteractive: Bool { isatty(STDOUT_FILENO) == 1 }

  package static var showsColour: Bool {
    isInteractive && (Environment.value(of: "NO_COLOR") ?? "").isEmpty
      && Environment.value(of: "TERM") != "dumb"
  }
}
