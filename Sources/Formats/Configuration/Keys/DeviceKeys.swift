import Primitives
import Settings

extension KeyTable {
  var devices: Format<[DeviceSettings]> { device.list(atMost: ListLimits.devices) }

  var device: Format<DeviceSettings> {
    let name = Format<DeviceLabel>.scalar(
      "a name of up to \(DeviceLabel.longest) characters without a comma, such as \"Emma's iPad\""
    ) { text in
      guard case .named(let name) = try? ClientMatcher(parsing: text), !text.contains(",") else {
        return nil
      }
      return name
    }
    let matcher = Format<ClientMatcher>.scalar(ClientMatcher.forms, write: { .string($0.idText) }) {
      text in
      let matcher = try? ClientMatcher(parsing: text)
      if case .named = matcher { return nil }
      return matcher
    }
    let match = matcher.words(atMost: ListLimits.details).then { match, node throws(Failure) in
      if match.isEmpty { throw node.failure("nothing would match. Give \(ClientMatcher.forms).") }
    }
    let keys: [Key<DeviceSettings>] = [
      Key(
        "name", \.name, name, "Its name in groups, rules, commands and the log", isRequired: true),
      Key("match", \.match, match, "Its addresses, MACs or device:NAME", isRequired: true),
    ]
    return Format.mapping(DeviceSettings(name: DeviceLabel("")), keys)
  }

  /// A group's clients. Commas separate them, and so do spaces, except within a device's name.
  var clients: Format<[ClientMatcher]> {
    let client = Format<ClientMatcher>.scalar("a client") { text throws(Failure) in
      try ClientMatcher(parsing: text)
    }
    let list = client.list(atMost: ListLimits.clients, remedy: "Join them into networks.") { node in
      node.split { $0 == "," || $0.isNewline }.flatMap { part in
        let isName = part.words.contains { word in
          if case .named = try? client.read(word) { true } else { false }
        }
        return isName ? [part] : part.words
      }
    }
    return list.then { clients, node throws(Failure) in
      if clients.isEmpty { throw node.failure("the group has no clients. Add one, or remove it.") }
    }
  }
}
