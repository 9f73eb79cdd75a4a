import DNSWire
import Primitives

/// A record that pinion answers with itself.
package struct LocalRecord: Hashable, Sendable {
  /// Short, so that a changed address reaches the household within a minute.
  package static var defaultTTL: UInt32 { 60 }

  /// For a wildcard, the name below which it applies.
  package var owner: CompactName
  package var isWildcard = false
  package var ttl = Self.defaultTTL
  package var data: RecordData

  package init(_ owner: Name, _ data: RecordData, ttl: UInt32 = defaultTTL) {
    self.owner = CompactName(owner)
    self.data = data
    self.ttl = ttl
  }

  /// Reads `NAME [TTL] [IN] TYPE DATA`.
  package init(parsing text: String) throws(Failure) {
    var rest = Substring(text)
    func nextWord() -> Substring {
      rest = rest.drop(while: \.isWhitespace)
      let word = rest.prefix { !$0.isWhitespace }
      rest = rest.dropFirst(word.count)
      return word
    }
    let name = nextWord()
    var word = nextWord()
    if let seconds = UInt32(word), seconds <= Int32.max {
      ttl = seconds
      word = nextWord()
    }
    if word.uppercased() == "IN" { word = nextWord() }
    guard let type = RecordType(word) else {
      throw .usage("\(text.quoted) is not a record. Write it like \"nas.home.arpa A 192.168.1.5\"")
    }
    isWildcard = name.hasPrefix("*.")
    let bare = name.dropFirst(isWildcard ? 2 : 0)
    guard !bare.contains("*"), let owner = Name(bare) else {
      throw .usage(
        "\(name.quoted) is not a domain name. Use ASCII (xn--… for other scripts), with * only as the first label"
      )
    }
    self.owner = CompactName(owner)
    data = try RecordData(type: type, text: rest.trimmed)
  }
}

extension LocalRecord: CustomStringConvertible {
  /// The owner as it is written, with a wildcard's star.
  package var ownerText: String { "\(isWildcard ? "*." : "")\(owner)" }

  package var description: String {
    "\(ownerText)\(ttl == Self.defaultTTL ? "" : " \(ttl)") \(data.type) \(data)"
  }
}
