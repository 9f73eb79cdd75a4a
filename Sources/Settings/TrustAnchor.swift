import DNSWire
import Primitives

/// A key, or the digest of one, that is trusted to sign a zone's keys (RFC 4033 §2).
package struct TrustAnchor: Hashable, Sendable {
  /// Where Debian's dns-root-data keeps the root's anchors.
  package static let systemFile = "/usr/share/dns/root.ds"

  /// The root's keys of 2017 and 2024, as in dns-root-data 2024071801.
  package static let builtIn = [
    ". DS 20326 8 2 E06D44B80B8F1D39A95C0B0D7C65D08458E880409BBC683457104237C7F8EC8D",
    ". DS 38696 8 2 683D2D0ACB8C9B712A1948B27F741219298D0A450D612C483AF444A4C0FB2B16",
  ].compactMap { try? TrustAnchor(parsing: $0) }

  /// The tags of the root's keys of 2010 and 2017, and of the one that follows them.
  private static var olderRootTags: [UInt16] { [19036, 20326] }
  private static var newestRootTag: UInt16 { 38696 }

  package let zone: CompactName
  /// A DS or a DNSKEY record.
  package let record: RecordData

  /// Reads a line of a zone file: `NAME [TTL] [IN] DS|DNSKEY DATA [; comment]`.
  package init(parsing line: String) throws(Failure) {
    let words = line.prefix { $0 != ";" }.split { $0.isWhitespace || $0 == "(" || $0 == ")" }
    let rest = Array(words.dropFirst().drop { UInt32($0) != nil || $0.uppercased() == "IN" })
    guard rest.count >= 5, let name = Name(words[0]), let type = RecordType(rest[0]),
      type == .ds || type == .dnskey,
      let first = UInt16(rest[1]), let second = UInt8(rest[2]), let third = UInt8(rest[3])
    else {
      throw .usage(
        "\(line.quoted) is not a trust anchor. Write \"ZONE DS TAG ALGORITHM TYPE DIGEST\" or "
          + "\"ZONE DNSKEY FLAGS 3 ALGORITHM KEY\".")
    }
    let text = rest[4...].joined()
    guard let value = type == .ds ? Self.bytes(hexadecimal: text) : Base64.decode(text) else {
      let form = type == .ds ? "digest is not hexadecimal" : "key is not base64"
      throw .usage("in \(line.quoted), the \(form). Copy the whole record again.")
    }
    let length =
      type == .ds ? DigestType(rawValue: third)?.length : KeyAlgorithm(rawValue: third)?.keyLength
    if let length, value.count != length {
      throw .usage(
        "\(line.quoted) ends in \(value.count) bytes, and should in \(length). Copy the whole "
          + "record again.")
    }
    zone = CompactName(name)
    let numbers = [UInt8(first >> 8), UInt8(first & 0xFF), second, third]
    record = RecordData(type: type, bytes: numbers + value)
  }

  /// Reads each line of a file that is not blank or a comment.
  package static func all(in text: String) throws(Failure) -> [TrustAnchor] {
    let lines = text.split(whereSeparator: \.isNewline).map(\.trimmed)
    return try lines.filter { !$0.isEmpty && !$0.hasPrefix(";") && !$0.hasPrefix("#") }
      .map(TrustAnchor.init(parsing:))
  }

  /// The root's anchors, given the text of `systemFile`. The file wins unless it is damaged, or is
  /// from before the newest built-in key.
  package static func root(preferring text: String) -> [TrustAnchor] {
    let found = ((try? all(in: text)) ?? []).filter { $0.zone.isRoot && $0.isUsable }
    return found.allSatisfy(\.isOlderRootKey) ? builtIn : found
  }

  package var isUsable: Bool {
    record.type == .ds ? DS(record.bytes) != nil : DNSKEY(record.bytes) != nil
  }

  /// Whether this is one of the public root's keys that pinion knows of, as a DS or a DNSKEY record.
  package var isKnownRootKey: Bool { isOlderRootKey || rootTag == Self.newestRootTag }

  /// Whether this is a key of the public root from before the newest built-in one.
  var isOlderRootKey: Bool { Self.olderRootTags.contains { $0 == rootTag } }

  /// The key's tag, if it is for the root and has the algorithm of the public root's keys.
  private var rootTag: UInt16? {
    guard zone.isRoot else { return nil }
    if record.type == .ds {
      return DS(record.bytes).flatMap { $0.algorithm == .rsaSHA256 ? $0.keyTag : nil }
    }
    return DNSKEY(record.bytes).flatMap { $0.algorithm == .rsaSHA256 ? $0.tag : nil }
  }

  private static func bytes(hexadecimal text: String) -> [UInt8]? {
    let digits = text.compactMap { $0.isASCII ? $0.hexDigitValue : nil }
    guard digits.count == text.count, digits.count % 2 == 0 else { return nil }
    return stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
  }
}

extension TrustAnchor: CustomStringConvertible {
  package var description: String {
    "\(zone.isRoot ? "" : zone.description). \(record.type) \(record)"
  }
}
