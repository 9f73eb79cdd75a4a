/// Something the user must hear about. The message names the cause and, where there is one, the fix.
public struct Failure: Error, Hashable, CustomStringConvertible {
  public enum Kind: Sendable {
    /// Something went wrong at run time: exit status 1.
    case runtime
    /// The command line, the configuration or a file that they name is wrong: exit status 2.
    case usage
  }

  public var message: String
  public var kind: Kind

  public init(_ message: String, kind: Kind = .runtime) {
    self.message = message
    self.kind = kind
  }

  public static func usage(_ message: String) -> Failure { Failure(message, kind: .usage) }

  /// The same failure, saying where it happened: `upstream quad9: …`.
  public func within(_ context: String) -> Failure {
    Failure("\(context): \(message)", kind: kind)
  }

  public var description: String { message }
}
