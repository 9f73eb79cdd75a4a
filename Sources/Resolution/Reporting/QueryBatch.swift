import DNSWire
import Filtering
import Primitives

/// What the query log leaves out. Hidden bytes never enter a batch.
package struct LogPrivacy: Equatable, Sendable {
  package var hidesClients: Bool
  package var hidesNames: Bool

  package init(hidesClients: Bool = false, hidesNames: Bool = false) {
    self.hidesClients = hidesClients
    self.hidesNames = hidesNames
  }
}

/// One entry of the query log. The ranges point into its batch's bytes, and are empty where there
/// is nothing or it is hidden.
package struct QueryRecord: Sendable {
  package var time: Timestamp
  /// Nil if hidden.
  package var client: IPAddress?
  package var duration: Interval
  package var type: RecordType
  package var result: QueryResult
  package var responseCode: ResponseCode
  package var channel: Channel
  package var ground: Ground
  /// In wire format and lower case.
  package var name: Range<Int>
  /// The CNAME target that a rule matched, in wire format.
  package var alias: Range<Int>
  package var device: Range<Int>
  fileprivate var upstream: Int
  fileprivate var detail: UInt64

  /// Where the next record starts.
  package var end: Int { device.upperBound }
}

/// Consecutive entries of the query log from one loop, oldest first, still encoded.
package struct QueryBatch: Sendable {
  /// What turns the numbers in a record into text.
  package final class Context: Sendable {
    package let filter: Filter
    let upstreams: [String]

    init(filter: Filter, upstreams: [String]) {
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
    let span = bytes.span
    let address = IPAddress(high: span.uint64(at: offset + 8), low: span.uint64(at: offset + 16))
    let nameEnd = offset + Self.fixedLength + Int(span[offset + 44])
    let aliasEnd = nameEnd + Int(span[offset + 45])
    return QueryRecord(
      time: Timestamp(milliseconds: Int(truncatingIfNeeded: span.uint64(at: offset))),
      client: address == .anyVersion6 ? nil : address,
      duration: .microseconds(Int(span.uint32(at: offset + 32))),
      type: RecordType(rawValue: span.uint16(at: offset + 36)),
      result: QueryResult(rawValue: span[offset + 40]) ?? .failed,
      responseCode: ResponseCode(rawValue: UInt16(span[offset + 41])),
      channel: Channel(rawValue: span[offset + 42]) ?? .udp,
      ground: Ground(rawValue: span[offset + 43]) ?? .none,
      name: offset + Self.fixedLength..<nameEnd, alias: nameEnd..<aliasEnd,
      device: aliasEnd..<aliasEnd + Int(span[offset + 46]),
      upstream: Int(span.uint16(at: offset + 38)) - 1, detail: span.uint64(at: offset + 24))
  }

  package func name(at range: Range<Int>) -> Name? { Name(wire: bytes.span.extracting(range)) }

  package func upstream(of record: QueryRecord) -> String? {
    context.upstreams.indices.contains(record.upstream) ? context.upstreams[record.upstream] : nil
  }

  /// The rule that decided, and its list. Nil when names are hidden, as a rule would give one away.
  package func rule(of record: QueryRecord) -> (text: String?, list: String)? {
    name(at: record.alias.isEmpty ? record.name : record.alias).flatMap {
      record.ground.rule(detail: record.detail, name: $0, filter: context.filter)
    }
  }

  private static var fixedLength: Int { 47 }

  static func append(
    _ request: Request, _ ending: Ending, at time: Timestamp, duration: Interval,
    privacy: LogPrivacy, to bytes: inout ByteBuffer
  ) {
    let address = privacy.hidesClients ? .anyVersion6 : request.standing.client.address
    bytes.append(bigEndian: time.milliseconds)
    bytes.append(bigEndian: address.high)
    bytes.append(bigEndian: address.low)
    bytes.append(bigEndian: privacy.hidesNames ? 0 : request.standing.detail)
    bytes.append(bigEndian: UInt32(clamping: duration.wholeMicroseconds))
    bytes.append(bigEndian: request.query.question.type.rawValue)
    bytes.append(bigEndian: UInt16(truncatingIfNeeded: (ending.upstream ?? -1) &+ 1))
    bytes.append(ending.result.rawValue)
    bytes.append(UInt8(truncatingIfNeeded: ending.code.rawValue))
    bytes.append(request.client.channel.rawValue)
    bytes.append(request.standing.ground.rawValue)
    let lengths = bytes.count
    bytes.append(zeros: 3)
    func append(_ field: Span<UInt8>, _ index: Int, to bytes: inout ByteBuffer) {
      bytes[lengths &+ index] = UInt8(truncatingIfNeeded: field.count)
      bytes.append(field)
    }
    if !privacy.hidesNames {
      append(request.query.question.name.span, 0, to: &bytes)
      if let alias = request.matchedAlias { append(alias.span, 1, to: &bytes) }
    }
    if !privacy.hidesClients, let device = request.standing.client.device {
      append(device.span, 2, to: &bytes)
    }
  }
}
