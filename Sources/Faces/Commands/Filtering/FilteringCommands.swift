import Lists

extension Command {
  static let filtering: [Command] = [explain, lists, compileList]

  private static let compileList = Command(
    name: CompilerProcess.command, summary: "Compile a list for the process that started this one",
    arguments: [Argument("SETTING", "How to read the list", count: .any)], isHidden: true,
    run: { CompilerProcess.main(arguments: $0.values("SETTING")) })
}
