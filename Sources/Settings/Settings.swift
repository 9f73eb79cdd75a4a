import DNSWire
import Primitives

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
  /// For encrypted upstreams and downloads.
  package var proxy = ProxySettings()
  package var pinUpdates: PinUpdateSettings?
  package var dnssec = DNSSECSettings()
  package var cache = CacheSettings()
  package var blocking = BlockingSettings()
  package var devices: [DeviceSettings] = []
  package var leaseFiles: [String] = []
  package var groups: [GroupSettings] = []
  package var records: [LocalRecord] = []
  package var hostsFiles: [String] = []
  package var localDomain: CompactName?
  package var singleLabelNames = SingleLabelNames.auto
  package var limits = Limits()
  package var admin = AdminSettings()
  package var readiness = Readiness.listening
  package var log = LogSettings()
  package var queryLog = QueryLogSettings()
  package var encrypted: EncryptedSettings?
  package var sharedState: SharedStateSettings?

  package init() {}

  package var adminTokenPath: String { admin.tokenFile ?? stateFolder + "/admin.token" }
  package var adminSocketPath: String { stateFolder + "/admin.sock" }
}

/// What `/readyz` waits for after a start.
package enum Readiness: String, CaseIterable, Sendable {
  case listening
  /// Also what the other replicas have shared, and a copy of every list.
  case lists
}

/// What happens to a name such as `printer`, which no public resolver knows.
package enum SingleLabelNames: String, CaseIterable, Sendable {
  /// Forwarded only to an upstream that is clear text or has a private address.
  case auto
  case local, forward
}
