import Platform
import Primitives

extension Command {
  static var devices: Command {
    Command(
      name: "devices", summary: "Show the devices that have asked, and the configured ones",
      details: """
        The most recently seen comes first. Counts are of the last 24 hours, unless you give a period.
        --json has every address.
        """,
      options: Option.period + [.json]
    ) { invocation throws(Failure) in
      let period = try invocation.period()
      let answer = try invocation.admin().call("GET", "devices", period)
      let devices = answer["devices"].elements
      var table = Table("NAME", "ADDRESS", "MAC", "GROUPS", "LAST SEEN", "QUERIES", "BLOCKED")
      for device in devices {
        func cell(_ text: String) -> Table.Cell { .init(text.isEmpty ? "-" : text) }
        let addresses = device["addresses"].elements
        let more = addresses.count > 1 ? " +\(addresses.count - 1)" : ""
        table.add(
          cell(device["name"].shown), cell((addresses.first?.shown ?? "") + more),
          cell(device["mac"].shown),
          cell(device["groups"].elements.map(\.shown).joined(separator: ", ")),
          cell(device["last_seen"].asLocalTime), .number(device["queries"].shown),
          .number(device["blocked"].shown))
      }
      invocation.report(answer) {
        devices.isEmpty
          ? "No devices yet. None are recorded with query_log.mode: off or privacy: hide_clients."
          : table.text()
      }
      return 0
    }
  }
}
