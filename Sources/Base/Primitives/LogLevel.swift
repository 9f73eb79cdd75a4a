package enum LogLevel: String, CaseIterable, Comparable, Sendable {
  case debug, info, warning, error

  package static func < (left: Self, right: Self) -> Bool {
    allCases.prefix { $0 != right }.contains(left)
  }
}

package enum LogFormat: String, CaseIterable, Sendable { case text, json }
