import Primitives

/// One pass over a response that checks every record and notes what it holds.
struct ResponseSummary {
  var opt: Record?
  var upperCodeBits: UInt16 = 0
  var essentialLength: Int
  /// The additional records before OPT.
  var additionalCount: UInt16 = 0
  var hasData = false
  var hasSOA = false
  var hasAlias = false
  var hasPrivateAddress = false
  var addressSet = AddressSet()

  init(_ message: Span<UInt8>, _ header: Header, _ question: Question) throws(WireError) {
    essentialLength = question.end
    var records = RecordReader(header, from: question.end)
    var index = 0
    while let record = try records.next(in: message) {
      defer { index &+= 1 }
      try record.checkData(in: message)
      if record.type == .opt {
        let edns = try EDNS(record, in: message)
        guard opt == nil, !edns.hasBrokenOptions else { throw .badOPT(at: record.start) }
        opt = record
        upperCodeBits = edns.upperCodeBits
        continue
      }
      switch record.section {
      case .answer:
        hasData = hasData || record.type == question.type || question.type == .any
        hasAlias = hasAlias || record.type == .cname
        if record.type == question.type, record.isAddress { addressSet.add(index) }
      case .authority: hasSOA = hasSOA || record.type == .soa
      case .additional: if opt == nil { additionalCount &+= 1 }
      }
      if record.section != .additional { essentialLength = record.data.upperBound }
      // Linux connects to this host when given the unspecified address.
      if record.hasAddress(in: message, where: { $0.isPrivate || $0.isUnspecified }) {
        hasPrivateAddress = true
      }
    }
  }
}

/// The first run of address records in an answer, which may be served in any order.
struct AddressSet: Sendable {
  private var first: UInt8 = 0
  private(set) var count: UInt8 = 0

  var indices: Range<Int> { Int(first)..<Int(first) &+ Int(count) }

  fileprivate mutating func add(_ index: Int) {
    guard index < Int(UInt8.max) else { return }
    if count == 0 { first = UInt8(truncatingIfNeeded: index) }
    if index == indices.upperBound { count &+= 1 }
  }
}
