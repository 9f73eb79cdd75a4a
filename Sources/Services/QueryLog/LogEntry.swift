import DNSWire
import Filtering
import Primitives
import Resolution
import Settings

/// One query as people read it. Its text comes from clients and lists, and is untrusted.
package struct LogEntry: Equatable, Sendable {
  /// Higher for each later entry.
  package var id = 0
  package var time: Timestamp
  /// The client, unless it is hidden, as `name` may be too.
  package var client: IPAddress?
  /// What an encrypted client calls itself.
  package var tag: String?
  /// The id of the device that the client was at the time, unless that was only its address.
  package var deviceID: String?
  /// The name that the device had at the time.
  package var deviceName: String?
  package var name: String?
  package var type = "A"
  package var result = QueryResult.forwarded
  package var responseCode = "NOERROR"
  package var transport = "udp"
  /// What decided the result, where that was more than the cache or an upstream.
  package var cause: String?
  /// The CNAME target that `rule` matched.
  package var alias: String?
  /// The rule that decided, or the zone and the cause of a DNSSEC failure.
  package var rule: String?
  package var list: String?
  package var upstream: String?
  package var duration = Interval.zero

  /// The id of its device, in every case.
  package var effectiveDeviceID: String? { deviceID ?? client?.description }

  /// The list that it counts as a hit for.
  var hitList: String? { cause == Cause.manualAllow.label ? nil : list }

  /// The entry in the API and in `query_log.output`. `laterName` is for a client that had no name yet.
  package func json(laterName: String? = nil) -> JSON {
    // Only a configured device has its name for an id.
    let configuredName = deviceName == deviceID ? deviceName : nil
    let service = [name, alias].lazy.compactMap { $0.flatMap { Name($0) } }
      .compactMap(Service.covering).first
    return [
      "id": id, "time": time, "client": client,
      "client_name": configuredName ?? tag ?? deviceName ?? laterName, "device": deviceName,
      "device_id": effectiveDeviceID, "name": name, "service": service?.name,
      "type": type, "result": result.name, "response_code": responseCode, "transport": transport,
      "cause": cause, "alias": alias, "rule": rule, "list": list, "upstream": upstream,
      "duration_ms": duration.inMilliseconds,
    ]
  }

  /// For entries that were stored under a laxer setting.
  func hiding(_ privacy: QueryLogSettings.Privacy) -> LogEntry {
    var entry = self
    if privacy == .hideClients {
      entry.client = nil
      entry.tag = nil
      entry.deviceID = nil
      entry.deviceName = nil
    }
    if privacy == .hideNames {
      entry.name = nil
      entry.alias = nil
      entry.rule = nil
    }
    return entry
  }
}

extension LogEntry {
  init(_ record: QueryRecord, in batch: QueryBatch) {
    self.init(time: record.time, client: record.client)
    if !record.device.isEmpty {
      tag = String(decoding: batch.bytes[record.device], as: UTF8.self)
    }
    name = batch.name(at: record.name)?.description
    if record.cause != .addressRule, !record.cause.isDNSSECFailure {
      alias = batch.name(at: record.alias)?.description
    }
    type = record.type.description
    responseCode = record.responseCode.description
    result = record.result
    duration = record.duration
    upstream = batch.upstream(of: record)
    transport = record.channel.label
    cause = record.cause.label
    let decision = batch.rule(of: record)
    rule = decision?.text
    list = decision?.list
    if record.cause.isDNSSECFailure, !record.alias.isEmpty {
      rule = String(decoding: batch.bytes[record.alias], as: UTF8.self)
    }
  }
}

extension QueryBatch {
  @inline(always)
  func forEachRecord(_ body: (QueryRecord) -> Void) {
    var offset = 0
    while let record = record(at: offset) {
      body(record)
      offset = record.end
    }
  }
}

extension QueryResult {
  package init?(name: String) {
    guard let result = Self.allCases.first(where: { $0.name == name }) else { return nil }
    self = result
  }
}

extension Channel {
  fileprivate var label: String {
    switch self {
    case .udp: "udp"
    case .tcp: "tcp"
    case .tls: "tls"
    case .https: "https"
    }
  }
}

extension Cause {
  fileprivate var label: String? {
    switch self {
    case .none: nil
    case .listRule: "list"
    case .manualAllow, .manualBlock, .selfService: "manual"
    case .pause: "pause"
    case .rebinding: "rebinding"
    case .localRecord: "local_record"
    case .specialUse: "special_use"
    case .accessList: "allow_clients"
    case .rateLimit: "client_rate"
    case .noRoute: "no_route"
    case .routeNotInForce: "route_not_in_force"
    case .portal: "portal"
    case .singleLabel: "single_label"
    case .safeSearch: "safe_search"
    case .addressRule: "address"
    case .dnssec: "dnssec"
    case .upstreamFilter: "upstream_filter"
    }
  }
}
