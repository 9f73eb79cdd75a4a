import Configuration
import DNSWire
import Filtering
import Lists
import Primitives
import Settings

extension SettingsBuilder {
  /// A longer local list is better kept as a file, which takes far less memory than `rules`.
  private static let inlineLimit = 20_000

  /// A rule that answers every query of a type, and does not block.
  func answerAll(ofType type: String, with code: String) {
    guard RecordType(type) != nil else {
      return omit("the type \(type.quoted)", "it is not known.")
    }
    commonRules.append("||*^$dnstype=\(type),dnsrewrite=\(code)")
  }

  func blockAnswers(holding network: String) {
    guard let parsed = IPNetwork(network) else {
      return omit("blocking \(network.quoted)", "it is not an address or a network.")
    }
    settings.blocking.addresses.append(parsed)
  }

  /// Those of the rules that pinion can use.
  func usable(_ rules: [String]) -> [String] {
    rules.filter { rule in
      do throws(Failure) {
        guard rule.isWritable else { throw .usage("the rule \(rule.quoted) is not plain text") }
        try RuleSources.validate(rule: rule)
        return true
      } catch {
        note(.omitted, "\(error).")
        return false
      }
    }
  }

  /// Adds a list by its URL, or a local file's lines as rules.
  func addList(
    _ location: String, _ action: Action, name: String? = nil, isEnabled: Bool = true,
    to set: inout RuleSet, files: PeerFiles, reading: LineReading = exactReading
  ) {
    let location = location.trimmed
    let isFileURL = location.hasPrefix("file://")
    guard !isFileURL, location.drop(while: \.isLetter).hasPrefix("://") else {
      let path = String(location.dropFirst(isFileURL ? "file://".count : 0))
      guard isEnabled else {
        return omit("the list \(path.quotedWithoutSecrets)", "it is local and disabled.")
      }
      set.rules += rules(inFile: path, among: files) { reading($0, action) }
      return
    }
    guard var list = subscription(location) else { return }
    list.isEnabled = isEnabled
    list.name = name.flatMap(Self.label)
    if action == .allow { set.allowlists.append(list) } else { set.lists.append(list) }
  }

  func rules(inFile path: String, among files: PeerFiles, reading: (String) -> [String]) -> [String]
  {
    guard let lines = text(of: path, in: files)?.lines else { return [] }
    guard lines.count <= Self.inlineLimit else {
      omit(
        "the list \(path.quoted)",
        "it has over \(Self.inlineLimit) lines. Copy it to /etc/pinion, and name it under "
          + "\"blocking\" in \"lists\" or \"allowlists\".")
      return []
    }
    return reserve(lines.count) ? usable(lines.flatMap(reading)) : []
  }

  /// For a peer whose allowlists beat some of what became `rules`.
  func noteAllowlistOrder(in set: RuleSet, over entries: String, where isBeaten: (String) -> Bool) {
    guard set.allowlists.contains(where: \.isEnabled),
      set.rules.contains(where: { !$0.hasPrefix("@@") && isBeaten($0) })
    else { return }
    note(
      .changed,
      "in \(peer), a subscribed allowlist beats \(entries). In pinion, \"rules\" win, so add an @@ "
        + "rule for any name that is in both.")
  }

  func finishRules() {
    let common = usable(commonRules)
    let all = RuleSet.sum([general, RuleSet(rules: common)])
    settings.blocking.sources = RuleSources(
      lists: all.lists, allowlists: all.allowlists, rules: all.rules)
    settings.blocking.services = all.services
    settings.blocking.safeSearch = all.safeSearch
    for index in settings.groups.indices where !settings.groups[index].isAdditive {
      guard settings.groups[index].rules != nil, reserve(common.count) else { continue }
      settings.groups[index].rules? += common
    }
  }

  private func subscription(_ url: String) -> ListSource? {
    var written = ListSource(source: "")
    written.writtenSource = url
    guard written.source.isWritable, let address = try? written.url() else {
      omit(
        "the list \(url.quotedWithoutSecrets)", "it is not a well-formed https:// or http:// URL.")
      return nil
    }
    guard written.source.withoutDoubtfulLogin == written.source else {
      omit("the list \(url.quotedWithoutSecrets)", "its URL may hold a password. Add it by hand.")
      return nil
    }
    if written.hasCredentials {
      omit(
        "the password of a list at \(address.host)", "give it \"username\" and \"password_file\".")
    }
    let known = CatalogueEntry.all.first { $0.url == written.source }
    return ListSource(source: known?.name ?? written.source, subdomains: false)
  }
}
