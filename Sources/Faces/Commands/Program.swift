import Platform
import Primitives

extension Command {
  static let root = Command(
    name: "pinion", summary: "An encrypted DNS proxy with certificate pinning and blocklists",
    details: """
      "pinion COMMAND --help" describes a command. The exit status is 0 for success, 1 for a failure
      at run time, and 2 for bad usage or a bad configuration.
      """,
    options: [.version],
    subcommands: core + filtering + trust + control + signIn + [.system, .generate])
}

/// Runs the command that the words after the program's name ask for, and returns the exit status.
package func runPinion(_ words: [String]) -> Int32 {
  do throws(Failure) {
    let invocation = try Invocation(parsing: words, root: .root)
    let command = invocation.command
    if invocation.has(Option.version.name) {
      Terminal.print("pinion \(pinionVersion)")
    } else if invocation.has(Option.help.name) {
      Terminal.print(command.help(path: invocation.path))
    } else if let run = command.run {
      return try run(invocation)
    } else {
      throw Failure.usage(command.help(path: invocation.path))
    }
    return 0
  } catch {
    Terminal.printError(error.message)
    return error.kind == .usage ? 2 : 1
  }
}
