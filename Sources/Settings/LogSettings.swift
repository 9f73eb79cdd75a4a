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

  package var mode = Mode.memory
  package var privacy = Privacy.full
  package var retention = Interval.days(7)
  /// Bytes on disk.
  package var maximumSize = 256 << 20

  package init() {}
}
