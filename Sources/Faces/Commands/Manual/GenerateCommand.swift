import Configuration
import Platform
import Primitives
import Settings

private enum Product: String, CaseIterable {
  case bash, zsh, fish, man, schema

  var text: String {
    switch self {
    case .bash: Command.root.bashCompletion
    case .zsh: Command.root.zshCompletion
    case .fish: Command.root.fishCompletion
    case .man: Command.root.manPage
    case .schema: Settings.schema.prettyText
    }
  }
}

extension Command {
  static var generate: Command {
    let names = Product.allCases.map(\.rawValue)
    return Command(
      name: "generate", summary: "Print completions, the man page or the JSON Schema",
      details: """
        The shell completions and the man page cover every command. The JSON Schema lets an editor
        check and complete the configuration file.
        """,
      arguments: [Argument("WHAT", names.alternatives, completion: .words(names))]
    ) { invocation throws(Failure) in
      Terminal.print(try invocation.required("WHAT", as: names.alternatives, Product.init).text)
      return 0
    }
  }
}
