public enum LogLevel: String, CaseIterable, Comparable, Sendable {
  case debug, info, warning, error

  public static func < (left: Self, right: Self) -> Bool {
    allCases.prefix { $0 != right }.contains(left)
  }
}

public enum LogFormat: String, CaseIterable, Sendable { case text, json }
