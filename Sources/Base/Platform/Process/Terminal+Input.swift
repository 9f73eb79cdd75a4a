import Glibc
import Primitives

extension Terminal {
  package static var hasKeyboard: Bool { isatty(STDIN_FILENO) == 1 }

  /// The first line of standard input, without its line end.
  package static func readLine(limit: Int) throws(Failure) -> String {
    try firstLine(of: readInput(limit: limit, until: [UInt8(ascii: "\n")]))
  }

  /// Asks on the terminal for a line that is not shown as it is typed.
  package static func readHiddenLine(prompt: String, limit: Int) throws(Failure) -> String {
    var before = termios()
    try systemCall(to: "use the terminal") { tcgetattr(STDIN_FILENO, &before) }
    // Ctrl-C ends the line in place of the process, which would leave the terminal without its echo.
    let controlC: UInt8 = 3
    var hidden = before
    hidden.c_lflag &= ~tcflag_t(ECHO | ISIG)
    withUnsafeMutableBytes(of: &hidden.c_cc) { $0[Int(VEOL)] = controlC }
    try systemCall(to: "use the terminal") { tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) }
    defer {
      tcsetattr(STDIN_FILENO, TCSAFLUSH, &before)
      printError("")
    }
    let question = Array(prompt.utf8)
    try? writeFully(question.span, to: STDERR_FILENO)
    let typed = try readInput(limit: limit, until: [UInt8(ascii: "\n"), controlC])
    guard typed.last == UInt8(ascii: "\n") else { throw Failure("cancelled") }
    return try firstLine(of: typed)
  }

  private static func readInput(limit: Int, until ends: [UInt8]) throws(Failure) -> [UInt8] {
    var input: [UInt8] = []
    var piece = [UInt8](repeating: 0, count: limit)
    while !input.contains(where: ends.contains) {
      guard input.count < limit else {
        throw .usage("the line on standard input is longer than the limit of \(limit) bytes")
      }
      let count = try systemCall(to: "read standard input") { read(STDIN_FILENO, &piece, limit) }
      if count == 0 { break }
      input += piece.prefix(count)
    }
    return input
  }

  private static func firstLine(of input: [UInt8]) throws(Failure) -> String {
    let line = (try? TextDecoder.utf8(of: input))?.prefix { !"\r\n".utf8.contains($0) }
    guard let text = line.flatMap({ String(validating: $0, as: UTF8.self) }) else {
      throw .usage(
        "standard input is not text in UTF-8. Convert it, or check the terminal's encoding.")
    }
    return text
  }
}
