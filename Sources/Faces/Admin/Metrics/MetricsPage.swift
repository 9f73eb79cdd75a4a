import Control
import DNSSEC
import Forwarding
import Lists
import PinUpdates
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import SharedState

/// `/metrics`. It needs no token, so no query name or client address may appear in it.
struct MetricsPage {
  private var page = Exposition()

  var text: String { page.text }

  init(
    _ metrics: ResolverMetrics, controller: Controller, reloader: Reloader, limitHits: Int
  ) {
    addQueries(metrics, adminLimitHits: limitHits)
    addUpstreams(metrics.upstreams, controller.state.upstreamsInForce)
    addLists(controller.lists.statuses, hits: metrics.listHits)
    addControl(controller, reloader)
    if let replication = controller.replication { addSharedState(replication) }
    addProcess(started: Clock.wall(at: controller.started))
  }

  private mutating func addQueries(_ metrics: ResolverMetrics, adminLimitHits: Int) {
    page.add(
      "pinion_queries_total", .counter, "Queries from clients.", by: "result",
      QueryResult.allCases.map { ($0.name, metrics[$0]) })
    page.add(
      "pinion_query_duration_seconds", "Time from a query's arrival to its reply.",
      histograms: [([], metrics.duration)])
    page.add(
      "pinion_limit_hits_total", .counter, "Work that a limit turned away.", by: "limit",
      Limit.allCases.map { ($0.rawValue, metrics.limitHits[$0] ?? 0) }
        + [("admin_connections", adminLimitHits)])
    page.add("pinion_cache_entries", .gauge, "Answers in the cache.", metrics.cacheEntries)
    page.add("pinion_cache_bytes", .gauge, "Memory that the cache uses.", metrics.cacheBytes)
    page.add(
      "pinion_cache_evictions_total", .counter, "Answers removed to make room.",
      metrics.cacheEvictions)
    let verdicts = metrics.dnssec
    page.add(
      "pinion_dnssec_answers_total", .counter, "Upstreams' answers that were validated.",
      by: "result",
      [("bogus", verdicts.bogus), ("insecure", verdicts.insecure), ("secure", verdicts.secure)])
  }

  private mutating func addUpstreams(_ all: [UpstreamMetrics], _ settings: [UpstreamSettings]) {
    page.add(
      "pinion_upstream_up", .gauge, "Whether the upstream works, as far as is known.",
      by: "upstream", all.map { ($0.name, $0.isUp ? 1 : 0) })
    page.add(
      "pinion_upstream_queries_total", .counter, "Queries sent.", by: "upstream",
      all.map { ($0.name, $0.queries) })
    page.add(
      "pinion_upstream_errors_total", .counter, "Failed queries and connections.",
      samples: all.flatMap { upstream in
        // With one reason always there, a sum over the reasons is 0 and not absent.
        upstream.errors.merging(["timeout": 0], uniquingKeysWith: +).sorted(by: <).map {
          ([("upstream", upstream.name), ("reason", $0)], $1)
        }
      })
    page.add(
      "pinion_upstream_duration_seconds", "Time that each phase took.",
      histograms: all.flatMap { upstream in
        [
          ("connect", upstream.connectDuration), ("tls", upstream.tlsDuration),
          ("query", upstream.queryDuration),
        ].map { ([("upstream", upstream.name), ("phase", $0)], $1) }
      })
    page.add(
      "pinion_pin_failures_total", .counter, "Verified chains that matched no pin.", by: "upstream",
      all.map { ($0.name, $0.pinFailures) })
    page.add(
      "pinion_pins_expiry_timestamp_seconds", .gauge, "When the pins stop being enforced.",
      by: "upstream",
      settings.filter(\.trust.hasPins).compactMap { upstream in
        upstream.trust.pinsExpire.map { (upstream.name, $0.seconds) }
      })
  }

  private mutating func addLists(_ lists: [ListStatus], hits: [String: Int]) {
    page.add(
      "pinion_list_rules", .gauge, "Rules in force.", by: "list", lists.map { ($0.name, $0.rules) })
    page.add(
      "pinion_list_skipped_lines", .gauge, "Lines that gave no rule.", by: "list",
      lists.map { ($0.name, $0.skipped) })
    page.add(
      "pinion_list_hits_total", .counter, "Queries that the list's rules decided.", by: "list",
      lists.map { ($0.name, hits[$0.name] ?? 0) })
    page.add(
      "pinion_list_update_failures_total", .counter, "Downloads that failed or were refused.",
      by: "list", lists.map { ($0.name, $0.failures) })
    page.add(
      "pinion_list_updated_timestamp_seconds", .gauge,
      "When a subscription was last checked with success; 0 if never.", by: "list",
      lists.filter(\.isSubscription).map { ($0.name, $0.updated?.seconds ?? 0) })
  }

  private mutating func addControl(
    _ controller: Controller, _ reloader: Reloader
  ) {
    let state = controller.state
    page.add(
      "pinion_reloads_total", .counter, "Reloads of the configuration.", by: "result",
      [("error", reloader.failed), ("ok", reloader.succeeded)])
    page.add(
      "pinion_pin_updates_total", .counter, "Fetches of the pin bundle.", by: "result",
      PinUpdater.Outcome.allCases.map { ($0.rawValue, controller.pins.counts[$0] ?? 0) }.sorted(
        by: <))
    page.add(
      "pinion_network_changes_total", .counter, "Changes of network that were acted on.",
      controller.networkChanges)
    page.add(
      "pinion_pauses", .gauge, "Pauses of blocking in force.", state.pauses(at: Clock.now).count)
    page.add(
      "pinion_manual_rules", .gauge, "Rules made with allow and block.",
      state.rules(at: Clock.now).count)
    page.add(
      "pinion_portal_open", .gauge, "Whether names go in clear text to the network's resolver.",
      state.portal == nil ? 0 : 1)
    page.add(
      "pinion_query_log_dropped_total", .counter, "Entries that the query log could not keep.",
      controller.queryLog.health.dropped)
  }

  private mutating func addSharedState(_ replication: Replication) {
    let replicas = replication.replicas
    page.add(
      "pinion_shared_state_up", .gauge, "Whether the store can be read and written.",
      replication.isUp ? 1 : 0)
    page.add(
      "pinion_shared_state_records", .gauge, "Shared records held, with removals.",
      replication.records.records.count)
    page.add(
      "pinion_shared_state_ignored_total", .counter, "Records in the store that were ignored.",
      by: "reason", Rejection.allCases.map { ($0.rawValue, replication.ignored[$0] ?? 0) })
    page.add(
      "pinion_shared_state_replicas", .gauge, "Replicas known, with this one.", by: "state",
      ReplicaReport.State.allCases.map { state in
        (state.rawValue, replicas.count { $0.state == state })
      })
  }

  private mutating func addProcess(started: Timestamp) {
    page.add(
      "pinion_build_info", .gauge, "Always 1.", by: "version", [(pinionVersion, 1)])
    page.add(
      "process_resident_memory_bytes", .gauge, "Resident memory.", ProcessFigures.residentBytes)
    page.add(
      "process_cpu_seconds_total", .counter, "Processor time used.", Clock.processorTime.inSeconds)
    page.add("process_open_fds", .gauge, "Open file descriptors.", ProcessFigures.openDescriptors)
    page.add("process_max_fds", .gauge, "The limit on them.", ProcessFigures.descriptorLimit)
    page.add(
      "process_start_time_seconds", .gauge, "When the process started.", started.seconds)
  }
}
