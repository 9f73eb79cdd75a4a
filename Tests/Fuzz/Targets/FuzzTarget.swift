/// A reader of outside input, with what must hold whatever that input is.
package enum FuzzTarget: String, CaseIterable, Sendable {
  case query, answer, list, index, snapshot, configuration, archive, peer, validation

  /// Throws if a property does not hold. False if pinion turned the input away at the door.
  @discardableResult
  package func check(_ input: [UInt8]) throws -> Bool {
    switch self {
    case .query: try checkQuery(input)
    case .answer: try checkAnswer(input)
    case .list: try checkList(input)
    case .index: try checkIndex(input)
    case .snapshot: try checkSnapshot(input)
    case .configuration: try checkConfiguration(input)
    case .archive: try checkArchive(input)
    case .peer: try checkPeer(input)
    case .validation: try checkValidation(input)
    }
  }
}

struct Violation: Error, CustomStringConvertible {
  var description: String
}

/// `property` says what should have been true.
func require(_ holds: Bool, _ property: @autoclosure () -> String) throws {
  if !holds { throw Violation(description: property()) }
}

func require<Value>(some value: Value?, _ property: @autoclosure () -> String) throws -> Value {
  guard let value else { throw Violation(description: property()) }
  return value
}
