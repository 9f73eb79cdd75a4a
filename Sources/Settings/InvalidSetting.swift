/// A value that breaks a rule. Whoever read it from a text adds the file and the line.
package struct InvalidSetting: Error, Equatable {
  package var message: String
  /// The keys to blame, best first, each as a path from the value that was checked.
  package var keys: [[String]]

  init(_ message: String, at keys: [String]...) {
    self.message = message
    self.keys = keys
  }
}

/// A group of settings with rules that span its keys. The check reads no file.
package protocol Validatable {
  func validate() throws(InvalidSetting)
}
