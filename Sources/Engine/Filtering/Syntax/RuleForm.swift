/// Everything about a rule for one name, apart from the name. It is one of fifteen bits, so that
/// an index holds all of a list's rules for a name in two bytes, the strongest in the highest bit.
struct RuleForm: Hashable {
  enum Kind: UInt8 {
    /// A block in any syntax but adblock's, which `$badfilter` therefore cannot name.
    case listed
    case block, exception, importantBlock, importantException

    init(isException: Bool, isImportant: Bool) {
      self =
        isImportant
        ? (isException ? .importantException : .importantBlock)
        : (isException ? .exception : .block)
    }

    var isException: Bool { self == .exception || self == .importantException }
    var isImportant: Bool { self == .importantBlock || self == .importantException }
  }

  enum Scope: UInt8 { case below, nameAndBelow, exact }

  var kind: Kind
  var scope: Scope

  init(_ kind: Kind, _ scope: Scope) {
    self.kind = kind
    self.scope = scope
  }

  /// The form of an address rule, which covers its whole network.
  init(network kind: Kind) { self.init(kind, .nameAndBelow) }

  init?(strongestOf bits: UInt16) {
    let position = UInt8(truncatingIfNeeded: 15 &- bits.leadingZeroBitCount)
    guard let kind = Kind(rawValue: position / 3), let scope = Scope(rawValue: position % 3) else {
      return nil
    }
    self.init(kind, scope)
  }

  var bit: UInt16 { 1 &<< UInt16(kind.rawValue &* 3 &+ scope.rawValue) }

  static var coveringName: UInt16 { 0b110_110_110_110_110 }
  static var coveringSubdomains: UInt16 { 0b011_011_011_011_011 }
  static var exceptions: UInt16 { 0b111_000_111_000_000 }

  /// The rule in its usual spelling.
  func text(name: String) -> String {
    if kind == .listed { return scope == .below ? "*.\(name)" : name }
    let anchor = scope == .below ? "||*." : scope == .exact ? "|" : "||"
    return (kind.isException ? "@@" : "") + anchor + name + "^"
      + (kind.isImportant ? "$important" : "")
  }
}
