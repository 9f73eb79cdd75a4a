import Assets
import Filtering
import Primitives

/// A published list that a configuration can name in one word.
package struct CatalogueEntry: Sendable, JSONConvertible {
  package let json: JSON

  package var name: String { json["name"].string ?? "" }
  package var url: String { json["url"].string ?? "" }
  package var covers: String { json["covers"].string ?? "" }
  package var home: String { json["home"].string ?? "" }
  package var terms: String { json["terms"].string ?? "" }

  package static let all =
    (Assets.json("Blocklists/catalogue.json").array ?? []).map(
      CatalogueEntry.init)
}

/// The lists that are part of the binary.
enum EmbeddedList: String {
  case builtin
  /// For a set-up in which only allowed names resolve.
  case everything

  var text: [UInt8] {
    self == .builtin ? Assets.file("Blocklists/builtin.txt") ?? [] : Array("*\n".utf8)
  }
}
