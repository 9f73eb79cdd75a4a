import DNSWire

/// Writes messages byte by byte, so that tests do not check the wire code against itself.
struct MessageBuilder {
  var id: UInt16 = 0
  var flags: UInt16 = 0x0100
  var name: String
  var type = RecordType.a
  var answers: [[UInt8]] = []
  var authorities: [[UInt8]] = []
  var additionals: [[UInt8]] = []

  var bytes: [UInt8] {
    let counts = [1, answers.count, authorities.count, additionals.count].map { UInt16($0) }
    return ([id, flags] + counts).flatMap(\.wire) + Self.labels(name) + type.rawValue.wire + [0, 1]
      + (answers + authorities + additionals).joined()
  }

  /// Keeps the case of letters.
  static func labels(_ name: String) -> [UInt8] {
    name.split(separator: ".").flatMap { [UInt8($0.utf8.count)] + $0.utf8 } + [0]
  }

  /// Without an owner, it points at the question.
  static func record(_ type: RecordType, owner: String? = nil, ttl: UInt32, _ data: [UInt8])
    -> [UInt8]
  {
    let fields = [type.rawValue, 1, UInt16(ttl >> 16), UInt16(ttl & 0xFFFF), UInt16(data.count)]
    return (owner.map(labels) ?? [0xC0, 12]) + fields.flatMap(\.wire) + data
  }

  static func soa(ttl: UInt32, minimum: UInt16) -> [UInt8] {
    record(.soa, ttl: ttl, [0, 0] + [UInt8](repeating: 0, count: 18) + minimum.wire)
  }

  static func opt(size: UInt16 = 1232, wantsDNSSEC: Bool = false, options: [UInt8] = []) -> [UInt8]
  {
    [0] + [41, size, 0, wantsDNSSEC ? 0x8000 : 0, UInt16(options.count)].flatMap(\.wire) + options
  }
}

extension UInt16 {
  var wire: [UInt8] { [UInt8(self >> 8), UInt8(self & 0xFF)] }
}
