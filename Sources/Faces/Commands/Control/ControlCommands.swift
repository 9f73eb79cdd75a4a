import Control
import DNSWire
import Primitives
import Settings

extension Command {
  static let control: [Command] = [
    status, log, top, devices, pause, resume, allow, block, rules, services, flush, reload, portal,
    edits, backup, restore,
  ]

  private static var pause: Command {
    Command(
      name: "pause", summary: "Stop blocking for a while",
      details: "Blocking starts again by itself, or with \"pinion resume\", or at a restart.",
      arguments: [Argument("DURATION", "How long, such as 5m or 1h")],
      options: [
        Option("client", value: "DEVICE", "Only for this device, by name, address or MAC address"),
        Option("keep-schedules", "Leave groups with a schedule, such as bedtime, in force"), .json,
      ]
    ) { invocation throws(Failure) in
      let values = [
        "duration": try invocation.duration("DURATION"), "client": try invocation.client(),
        "keep_schedules": invocation.has("keep-schedules") ? "true" : nil,
      ]
      let answer = try invocation.admin().call("POST", "pause", values)
      invocation.report(answer) { answer.pauseSentences.joined(separator: "\n") }
      return 0
    }
  }

  private static var resume: Command {
    Command(
      name: "resume", summary: "End every pause of blocking",
      options: [Option("client", value: "DEVICE", "End only this device's pause"), .json]
    ) { invocation throws(Failure) in
      let values = ["client": try invocation.client()]
      let answer = try invocation.admin().call("POST", "resume", values)
      invocation.report(answer) { answer.pauseSentences.joined(separator: "\n") }
      return 0
    }
  }

  private static var flush: Command {
    Command(
      name: "flush", summary: "Empty the cache, or remove one domain from it",
      arguments: [Argument("NAME", "Only this name and those below it", count: .optional)],
      options: [.json]
    ) { invocation throws(Failure) in
      let values = ["name": try invocation.domain("NAME")]
      let answer = try invocation.admin().call("POST", "flush", values)
      invocation.report(answer) {
        "Removed \(answer["removed"].counting("answer")) from the cache."
      }
      return 0
    }
  }

  private static var reload: Command {
    Command(
      name: "reload", summary: "Read the configuration and the local lists again",
      details:
        "This is SIGHUP with a result. After an error, the old configuration stays in force.",
      options: [.json]
    ) { invocation throws(Failure) in
      let answer = try invocation.admin().call("POST", "reload")
      invocation.report(answer) {
        (["Reloaded."] + answer.problemSentences).joined(separator: "\n")
      }
      return 0
    }
  }

  private static var portal: Command {
    Command(
      name: "portal", summary: "Use the network's own resolver for a while, to log in to it",
      details: """
        A hotel's or airport's log-in page needs that network's resolver. For DURATION, names go to
        it in clear text, and its answers are not cached. Blocking and match domains still apply.
        """,
      arguments: [
        Argument(
          "DURATION", "How long, up to 1h; or off, to end it now",
          completion: .words(["5m", "off"]))
      ],
      options: [
        Option("resolver", value: "IP", "Use this one, not the one that DHCP named"), .json,
      ]
    ) { invocation throws(Failure) in
      let isEnding = ["off", "0", "0s"].contains(invocation.value("DURATION"))
      let values: [String: String?] =
        isEnding
        ? [:]
        : [
          "duration": try invocation.duration("DURATION"), "resolver": invocation.value("resolver"),
        ]
      let answer = try invocation.admin().call(isEnding ? "DELETE" : "POST", "portal", values)
      invocation.report(answer) { answer.portalSentence ?? "Portal mode is off." }
      return 0
    }
  }
}

// Checked here as well as by the proxy, so that a mistake is reported even when none is running.
extension Invocation {
  func duration(_ name: String) throws(Failure) -> String? {
    try value(name, as: "a length of time, such as 5m") { text in
      Interval(text).flatMap { $0 >= .milliseconds(1) ? text : nil }
    }
  }

  func domain(_ name: String) throws(Failure) -> String? {
    try value(name, as: "a domain name") { Name(typed: $0) == nil ? nil : $0 }
  }

  func client() throws(Failure) -> String? {
    guard let text = try nonEmpty("client") else { return nil }
    do { _ = try ClientMatcher(parsing: text) } catch { throw error.within("--client") }
    return text
  }

  /// The API takes an empty value for none, which would widen a rule or a pause to everyone.
  func nonEmpty(_ name: String) throws(Failure) -> String? {
    try value(name, as: "a name") { $0.trimmed.isEmpty ? nil : $0 }
  }
}
