import Filtering
import Platform
import Primitives
import Settings

extension ListSource {
  /// Whether the source is a path, rather than an embedded list, a catalogue name or a URL.
  package var isFile: Bool {
    !isURL && EmbeddedList(rawValue: source) == nil && catalogueEntry == nil
  }

  var isURL: Bool { source.drop(while: \.isLetter).hasPrefix("://") }

  private var catalogueEntry: CatalogueEntry? {
    source.contains("/") ? nil : CatalogueEntry.all.first { $0.name == source }
  }

  /// Checks that a URL is well formed, or that a file is there.
  package func validate() throws(Failure) {
    guard case .file(let path) = try origin() else { return }
    guard let status = Files.status(of: path) else {
      guard !path.contains("@") else {
        throw .usage(
          "cannot find this list, whose name is not shown because it may hold a password. "
            + "Check the path, or start a URL with https://")
      }
      let word = Files.name(of: path).lowercased()
      let near = CatalogueEntry.all.map(\.name).filter { $0.prefix(4) == word.prefix(4) }
      throw .usage(
        "cannot find the list \(path.quoted). "
          + (near.isEmpty
            ? "Give a file, a URL, builtin, or a name from \"pinion lists catalogue\""
            : "Did you mean \(near.map(\.quoted).joined(separator: " or ")) from the catalogue?"))
    }
    guard status.isRegular else {
      let kind = status.isFolder ? "a folder. Name each file in it" : "not an ordinary file"
      throw .usage("the list \(path.quoted) is \(kind)")
    }
  }

  /// Where it is downloaded from, if it is a subscription.
  package func url() throws(Failure) -> WebAddress? {
    if case .subscription(let url) = try origin() { url } else { nil }
  }

  package var isEmbedded: Bool { EmbeddedList(rawValue: source) != nil }

  func origin() throws(Failure) -> PlannedList.Origin {
    if let list = EmbeddedList(rawValue: source) { return .text(list.text) }
    if isFile { return .file(source) }
    if source.hasPrefix("file:///") { return .file(String(source.dropFirst("file://".count))) }
    guard let url = WebAddress(catalogueEntry?.url ?? source),
      ["http", "https"].contains(url.scheme)
    else {
      // The text is not shown, because it may hold a password.
      throw .usage(
        "a list's URL must start with https:// or http://, and have no spaces. With a password in "
          + "it, write /, ? and # in the password as %2F, %3F and %23, and an @ after the host as %40"
      )
    }
    return .subscription(url)
  }
}

extension RuleSources {
  /// A list's bad line is skipped, but its own author should hear of one in the configuration.
  package static func validate(rule: String) throws(Failure) {
    let list: CompiledList
    do {
      list = try CompiledList(
        text: MemoryStore(Array(rule.utf8)), options: ListSource(source: "", trusted: true))
    } catch { throw .usage("cannot use the rule \(rule.quoted): \(SkipReason.notUnderstood)") }
    if let skipped = list.examples.first {
      throw .usage(
        "cannot use the rule \(skipped.text.quoted): \(skipped.reason). "
          + "Write a name, or a rule such as \"||ads.example^\" or \"@@||shop.example^\"")
    }
  }
}
