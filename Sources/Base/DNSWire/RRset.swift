import Primitives

/// The records of one section that have the same owner and type, with their signatures.
public struct RRset: Sendable {
  public var section: Record.Section
  public var owner: CompactName
  public var type: RecordType
  public var ttl: UInt32
  /// The data of each record, with its names written out.
  public var records: [[UInt8]]
  /// The data of each RRSIG record that covers the set.
  public var signatures: [[UInt8]] = []

  public init(
    _ owner: CompactName, _ type: RecordType, ttl: UInt32, records: [[UInt8]],
    in section: Record.Section = .answer
  ) {
    self.section = section
    self.owner = owner
    self.type = type
    self.ttl = ttl
    self.records = records
  }

  /// The records as they are signed: with lower-case names, sorted, and each once (RFC 4034 §6.3).
  public var canonicalRecords: [[UInt8]] {
    let sorted = records.map(canonical).sorted { $0.lexicographicallyPrecedes($1) }
    return sorted.indices.filter { $0 == 0 || sorted[$0] != sorted[$0 - 1] }.map { sorted[$0] }
  }

  /// No length byte is a capital letter, so whole names can be put in lower case.
  private func canonical(_ record: [UInt8]) -> [UInt8] {
    var start = 4
    var end = record.count
    if let layout = type.nameLayout {
      start = layout.before
      end -= layout.after
    } else if type == .naptr {
      for _ in 0..<3 where start < end { start += Int(record[start]) + 1 }
    } else {
      return record
    }
    var result = record
    for index in stride(from: start, to: end, by: 1) { result[index] = record[index].lowercased }
    return result
  }
}

extension Answer {
  /// The sets of class IN in the answer and authority sections, and the memory that they take. Nil if
  /// there are more sets or bytes than the limits allow.
  public func rrsets(atMost setLimit: Int, bytes byteLimit: Int) -> (sets: [RRset], bytes: Int)? {
    guard let header = try? Header(reading: message), let question else { return nil }
    var sets: [RRset] = []
    var bytes = 0
    var data = ByteBuffer(capacity: 512)
    var reader = RecordReader(header, from: question.end)
    while let record = try? reader.next(in: message), record.section != .additional {
      guard record.recordClass == Question.internetClass else { continue }
      var offset = record.start
      data.removeAll()
      guard let name = try? Name(reading: message, at: &offset),
        (try? record.appendData(from: message, to: &data)) != nil
      else { return nil }
      let isSignature = record.type == .rrsig && data.count >= 2
      let type = isSignature ? RecordType(rawValue: data.span.uint16(at: 0)) : record.type
      let known = sets.lastIndex {
        $0.type == type && $0.section == record.section && $0.owner.bytes.span.equals(name.span)
      }
      if known == nil {
        sets.append(RRset(CompactName(name), type, ttl: .max, records: [], in: record.section))
        bytes += name.count + Self.setOverhead
      }
      let index = known ?? sets.count - 1
      if isSignature {
        sets[index].signatures.append(Array(data.span))
      } else {
        sets[index].records.append(Array(data.span))
        sets[index].ttl = min(sets[index].ttl, record.ttl)
      }
      bytes += data.count + Self.recordOverhead
      guard sets.count <= setLimit, bytes <= byteLimit else { return nil }
    }
    sets.removeAll { $0.records.isEmpty }
    return (sets, bytes)
  }

  /// Its Extended DNS Errors. The text is untrusted.
  public var errors: [(code: UInt16, text: String)] {
    let bytes = extendedErrors
    var errors: [(code: UInt16, text: String)] = []
    var options = OptionReader(0..<bytes.count)
    while let (_, value) = options.next(in: bytes) {
      let text = String(decoding: bytes.extracting(value.dropFirst(2)))
      errors.append((bytes.uint16(at: value.lowerBound), text))
    }
    return errors
  }

  /// What Swift and `malloc` add to the bytes of a set and of a record.
  private static var setOverhead: Int { 256 }
  private static var recordOverhead: Int { 56 }
}
