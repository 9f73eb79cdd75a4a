import Glibc

package enum Terminal {
  package static var usesColour: Bool { isatty(STDOUT_FILENO) == 1 }

  package static func output(_ text: String) { print(text) }

  package static func error(_ text: String) {
    _ = unsafe write(STDERR_FILENO, text + "\n", text.utf8.count + 1)
  }
}
