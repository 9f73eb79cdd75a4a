import Filtering
import Lists
import Platform
import Primitives
import Resolution
import Trust
import Upstreams

/// The whole configuration, validated, with every path absolute. `init` gives the defaults.
package struct Settings: Equatable, Sendable {
  package static let defaultListen = [
    Endpoint(.loopbackVersion4, port: 53), Endpoint(.loopbackVersion6, port: 53),
  ]
  package static let systemStateFolder = "/var/lib/pinion"

  package var listen = defaultListen
  package var allowClients = AccessList()
  package var threads = 1
  /// May be missing or unwritable.
  package var stateFolder = systemStateFolder
  /// Whom to become after binding, when started as root.
  package var user: String?
  package var timeout = Interval.seconds(4)
  package var strategy = Strategy.fastest
  /// Each has addresses, or an address for a host.
  package var bootstrap = UpstreamSettings.defaults
  /// At least one, and no two with the same name.
  package var upstreams = UpstreamSettings.defaults
  package var pinUpdates: PinUpdateSettings?
  package var cache = CacheSettings()
  package var blocking = BlockingSettings()
  package var groups: [GroupSettings] = []
  package var records: [LocalRecord] = []
  package var limits = Limits()
  package var admin = AdminSettings()
  package var log = LogSettings()
  package var queryLog = QueryLogSettings()
  package var encrypted: EncryptedSettings?

  package init() {}

  package var adminTokenPath: String { admin.tokenFile ?? Files.join(stateFolder, "admin.token") }

  package var listSettings: ListSettings {
    ListSettings(
      sources: blocking.sources, groups: groups, refresh: blocking.refresh, stateFolder: stateFolder
    )
  }
}

package struct BlockingSettings: Equatable, Sendable {
  package var sources = RuleSources()
  package var response = BlockResponse.nullIP
  package var ttl = Interval.seconds(10)
  package var refresh = Interval.hours(24)
  package var rebindingProtection = false
  /// Answers NXDOMAIN for the names that iCloud Private Relay needs.
  package var privateRelay = false
}

package struct AdminSettings: Equatable, Sendable {
  /// Nil turns the listener off.
  package var listen: Endpoint? = Endpoint(.loopbackVersion4, port: 9153)
  /// See `Settings.adminTokenPath`.
  package var tokenFile: String?
  var certificate: String?
  var key: String?
  /// Host names that a browser may use, in lower case.
  package var hosts: [String] = []

  package init() {}

  /// Set when the listener speaks HTTPS.
  package var tls: ServerTLSSettings? {
    guard let certificate, let key else { return nil }
    return ServerTLSSettings(certificate: certificate, key: key)
  }
}

package struct LogSettings: Equatable, Sendable {
  package var level = Log.Level.info
  package var format = Log.Format.text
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

/// The DoT and DoH listeners. There is at least one address between the two.
package struct EncryptedSettings: Equatable, Sendable {
  /// In lower-case ASCII, without a final dot.
  package var name = ""
  package var tls = ServerTLSSettings(certificate: "", key: "")
  package var dot: [Endpoint] = []
  package var doh: [Endpoint] = []

  package init() {}
}
