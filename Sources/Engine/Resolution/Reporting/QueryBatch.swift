import DNSWire
import Filtering
import Primitives
import Settings

/// What the query log leaves out. Hidden bytes never enter a batch.
struct LogPrivacy: Sendable {
  /// For a name in `query_log.ignore`, of which only the totals learn.
  static var ignored: Self { Self(hidesClients: true, hidesNames: true, isIgnored: true) }

  let hidesClients: Bool
  let hidesNames: Bool
  var isIgnored = false
}

extension LogPrivacy {
  /// Fails when entries have nowhere to go.
  init?(_ settings: QueryLogSettings) {
    guard settings.mode != .off || settings.output != nil else { return nil }
    hidesClients = settings.privacy == .hideClients
    hidesNames = settings.privacy == .hideNames
  }
}

/// One entry of the query log. The ranges point into its batch's bytes, and are empty where there
/// is nothing or it is hidden.
package struct QueryRecord: Sendable {
  package var time: Timestamp
  /// The client, unless clients are hidden.
  package var client: IPAddress?
  package var duration: Interval
  package var type: RecordType
  package var result: QueryResult
  package var responseCode: ResponseCode
  package var channel: Channel
  package var cause: Cause
  /// In wire format and lower case.
  package var name: Range<Int>
  /// What a rule matched in the answer: a CNAME target, or the reverse name of an address. For a
  /// DNSSEC failure, it is the text that says why.
  package var alias: Range<Int>
  package var device: Range<Int>
  fileprivate var isIgnored: Bool
  fileprivate var upstream: Int
  fileprivate var detail: UInt64

  /// The list whose rule decided, as an index into the filter's `listNames`.
  package var list: Int? {
    cause == .listRule || cause == .addressRule ? RuleMatch(bits: detail).list : nil
  }

  /// Where the next record starts.
  package var end: Int { device.upperBound }
}

/// Consecutive entries of the query log from one loop, oldest first, still encoded.
package struct QueryBatch: Sendable {
  /// What turns the numbers in a record into text.
  package final class Context: Sendable {
    package let filter: Filter
    let upstreams: [String]
    let ignoresNames: Bool

    init(filter: Filter, upstreams: [String], ignoresNames: Bool = false) {
      self.ignoresNames = ignoresNames
      self.filter = filter
      self.upstreams = upstreams
    }
  }

  package let bytes: [UInt8]
  package let count: Int
  package let context: Context

  /// The first record is at 0. Nil at the end.
  package func record(at offset: Int) -> QueryRecord? {
    guard offset < bytes.count else { return nil }
    let fields = bytes.span.extracting(offset..<offset + Self.fixedLength)
    let address = IPAddress(high: fields.uint64(at: 8), low: fields.uint64(at: 16))
    let nameStart = offset &+ Self.fixedLength
    let aliasStart = nameStart &+ Int(fields[44])
    let deviceStart = aliasStart &+ Int(fields[45])
    return QueryRecord(
      time: Timestamp(milliseconds: Int(truncatingIfNeeded: fields.uint64(at: 0))),
      client: address == .anyVersion6 ? nil : address,
      duration: .microseconds(Int(fields.uint32(at: 32))),
      type: RecordType(rawValue: fields.uint16(at: 36)),
      result: QueryResult(rawValue: fields[40]) ?? .failed,
      responseCode: ResponseCode(rawValue: UInt16(fields[41])),
      channel: Channel(rawValue: fields[42]) ?? .udp,
      cause: Cause(rawValue: fields[43]) ?? .none,
      name: nameStart..<aliasStart, alias: aliasStart..<deviceStart,
      device: deviceStart..<deviceStart &+ Int(fields[46]),
      isIgnored: fields[47] != 0,
      upstream: Int(fields.uint16(at: 38)) - 1, detail: fields.uint64(at: 24))
  }

  /// The batch without the records that are only there to be counted.
  package var withoutIgnored: QueryBatch {
    guard context.ignoresNames else { return self }
    var kept: [UInt8] = []
    var keptCount = 0
    var offset = 0
    while let record = record(at: offset) {
      if !record.isIgnored {
        kept += bytes[offset..<record.end]
        keptCount += 1
      }
      offset = record.end
    }
    return QueryBatch(bytes: kept, count: keptCount, context: context)
  }

  package func name(at range: Range<Int>) -> Name? { Name(wire: bytes.span.extracting(range)) }

  package func upstream(of record: QueryRecord) -> String? {
    context.upstreams.indices.contains(record.upstream) ? context.upstreams[record.upstream] : nil
  }

  /// The rule that decided, and its list. Nil when names are hidden, as a rule would give one away.
  package func rule(of record: QueryRecord) -> (text: String?, list: String)? {
    name(at: record.alias.isEmpty ? record.name : record.alias).flatMap {
      record.cause.rule(detail: record.detail, name: $0, filter: context.filter)
    }
  }

  private static var fixedLength: Int { 48 }
  /// The part of a `RuleMatch` that names the list, and says nothing about the name.
  private static var listBits: UInt64 { 0xFFFF << 48 }

  static func append(
    _ request: @_addressable Request, _ outcome: Outcome, at time: Timestamp, duration: Interval,
    privacy: LogPrivacy, to bytes: inout ByteBuffer
  ) {
    let address = privacy.hidesClients ? .anyVersion6 : request.evaluation.client.address
    bytes.append(bigEndian: time.milliseconds)
    bytes.append(bigEndian: address.high)
    bytes.append(bigEndian: address.low)
    bytes.append(bigEndian: request.evaluation.detail & (privacy.hidesNames ? listBits : .max))
    bytes.append(bigEndian: UInt32(clamping: duration.wholeMicroseconds))
    bytes.append(bigEndian: request.query.question.type.rawValue)
    bytes.append(bigEndian: UInt16(truncatingIfNeeded: (outcome.upstream ?? -1) &+ 1))
    bytes.append(outcome.result.rawValue)
    bytes.append(UInt8(truncatingIfNeeded: outcome.code.rawValue))
    bytes.append(request.client.channel.rawValue)
    bytes.append(request.evaluation.cause.rawValue)
    let lengths = bytes.count
    bytes.append(bigEndian: UInt32(privacy.isIgnored ? 1 : 0))  // Three lengths, then the flag.
    func append(_ field: Span<UInt8>, _ index: Int, to bytes: inout ByteBuffer) {
      bytes[lengths &+ index] = UInt8(truncatingIfNeeded: field.count)
      bytes.append(field)
    }
    if !privacy.hidesNames {
      append(request.query.question.name.span, 0, to: &bytes)
      if let alias = request.evaluation.subject { append(alias.span, 1, to: &bytes) }
    }
    if !privacy.hidesClients, let device = request.evaluation.client.device {
      append(device.span, 2, to: &bytes)
    }
  }
}
