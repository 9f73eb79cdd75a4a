import DNSWire
import Primitives

package struct LogSettings: Equatable, Sendable {
  package var level = LogLevel.info
  package var format = LogFormat.text

  package init() {}
}

package struct QueryLogSettings: Equatable, Sendable {
  package enum Mode: String, CaseIterable, Sendable { case memory, disk, off }

  package enum Privacy: String, CaseIterable, Sendable {
    case full
    case hideClients = "hide_clients"
    case hideNames = "hide_names"
  }

  /// Where entries are also written, as lines of JSON.
  package enum Output: Equatable, Sendable {
    case standardOutput
    case file(String)
  }

  package var mode = Mode.memory
  package var privacy = Privacy.full
  package var retention = Interval.days(7)
  /// Bytes on disk: for the database, and as many again for an output file.
  package var maximumSize = 256 << 20
  /// Domains whose queries are counted, but neither logged nor ranked.
  package var ignored: [CompactName] = []
  package var output: Output?

  package init() {}
}
