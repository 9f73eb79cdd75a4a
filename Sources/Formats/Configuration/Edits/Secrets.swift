import Lists
import Primitives
import Settings

// The parts of URLs that may be keys are shown as `***`, in the API and in backups. What comes back
// with such a mask gets its secret again, if this pinion has it.

extension Edit {
  package var withoutSecrets: Edit { mappingSources { source, _ in mask(source) } }

  /// Whether a secret is missing from it.
  package var isMasked: Bool { sources.contains(where: \.text.isMasked) }

  fileprivate func mask(_ source: String) -> String {
    guard key.kind == .upstreams else {
      var list = ListSource(source: "")
      list.writtenSource = source
      return list.withoutSecrets.writtenSource
    }
    if let preset = Preset(named: source) {
      return source.contains(":") ? "\(preset.name):***" : source
    }
    guard let url = (try? UpstreamSettings(presetOrURL: source))?.url, url != url.withoutSecrets
    else {
      return source
    }
    return url.withoutSecrets.description
  }

  /// Each list's source or upstream's URL in it, with the name that it has there.
  fileprivate var sources: [(text: String, name: String?)] {
    var found: [(text: String, name: String?)] = []
    _ = mappingSources { text, name in
      found.append((text, name))
      return text
    }
    return found
  }

  fileprivate func mappingSources(_ transform: (_ text: String, _ name: String?) -> String) -> Edit
  {
    let fields: [String] =
      switch key.kind {
      case .lists, .allowlists: ["source"]
      case .groups: ["lists", "allowlists", "source"]
      case .upstreams: ["url"]
      case .devices, .records, .blocking: []
      }
    func map(_ json: JSON, name: String?) -> JSON {
      switch json {
      case .string(let text):
        let lines = text.split(whereSeparator: \.isNewline).map { transform($0.trimmed, name) }
        return .string(lines.joined(separator: "\n"))
      case .array(let items): return .array(items.map { map($0, name: name) })
      case .object(let members):
        let name = name ?? json["name"].string
        return .object(
          members.map {
            fields.contains($0.key) ? JSON.Member($0.key, map($0.value, name: name)) : $0
          })
      default: return json
      }
    }
    guard let members = value?.members else { return self }
    let name = key.kind == .groups ? nil : key.name
    var edit = self
    edit.value = .object(
      members.map { fields.contains($0.key) ? JSON.Member($0.key, map($0.value, name: name)) : $0 })
    return edit
  }
}

extension EditedSettings {
  /// The edits with the secrets of the stored ones in place of their masks. A mask stays if it could
  /// stand for several, or for a list in the file, which `Overlay` finds.
  package func unmasking(_ incoming: [Edit]) -> [Edit] {
    typealias Stored = (key: Edit.Key, text: String, name: String?)
    var stored: [String: [Stored]] = [:]
    for edit in edits {
      for (text, name) in edit.sources where !text.isMasked {
        stored[edit.mask(text), default: []].append((edit.key, text, name))
      }
    }
    let written = Set(file.allLists.map(\.withoutSecrets.writtenSource))
    return incoming.map { edit in
      var used: Set<String> = []
      return edit.mappingSources { text, name in
        guard text.isMasked, let candidates = stored[text] else { return text }
        // A group's lists without names are told apart by their order.
        let named = candidates.filter { $0.name == name }
        if let own = named.first(where: { $0.key == edit.key && used.insert($0.text).inserted }) {
          return own.text
        }
        let namesakes = name == nil ? [] : named
        if namesakes.isEmpty, written.contains(text) { return text }
        let choices = Set((namesakes.isEmpty ? candidates : namesakes).map(\.text))
        return choices.count == 1 ? choices.first ?? text : text
      }
    }
  }
}

extension ListSource {
  var withoutSecrets: ListSource {
    var shown = self
    if !isFile { shown.source = source.withoutQuery.withoutDoubtfulLogin }
    return shown
  }
}

extension String {
  /// A query string is kept only if it does nothing but choose a list's form, as some well-known
  /// lists' do. Otherwise a restore on a new box would have to leave those out.
  var withoutQuery: String {
    guard let start = firstIndex(where: { $0 == "?" || $0 == "#" }) else { return self }
    let names = self[start...].dropFirst().fields("&").map { $0.prefix { $0 != "=" } }
    let harmless: Set<Substring> = [
      "format", "hostformat", "mimetype", "showintro", "useip", "raw", "inline", "ref_type",
    ]
    return !contains("#") && names.allSatisfy(harmless.contains) ? self : self[...start] + "***"
  }

  var isMasked: Bool { includes("***") }
}
