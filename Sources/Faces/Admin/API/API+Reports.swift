import Configuration
import Control
import DNSWire
import Filtering
import Forwarding
import HTTP
import Lists
import Platform
import Primitives
import Profiles
import QueryLog
import Resolution
import Settings

// The routes that describe the proxy.
extension API {
  /// Each may read whole lists, on a thread of its own.
  private static let explanationLimit = 4

  static var reportOperations: [Operation] {
    let profileOptions = [
      "protocol", "device", "match-domain", "include-wifi", "exclude-wifi", "address", "port",
      "prohibit-removal",
    ]
    return [
      Operation("GET", "openapi.json") { _, call in
        call.respond(Dashboard.file("openapi.json") ?? .error(404, "there is no such route"))
      },
      Operation("GET", "status") { api, call in
        api.controller.loops.metrics { call.answer(api.status($0, call)) }
      },
      Operation("GET", "services") { _, call in call.answer(["services": Service.all]) },
      Operation("GET", "lists", ["unique"]) { api, call throws(Failure) in
        if try call.arguments.flag("unique") {
          api.reportUniqueRules(call)
        } else {
          api.reportLists(call)
        }
      },
      Operation("GET", "explain", ["name", "type", "client"]) { api, call throws(Failure) in
        try api.explain(call)
      },
      Operation("GET", "profile", profileOptions) { api, call throws(Failure) in
        let profile = try AppleProfile(
          api.controller.state.settings.encrypted, ProfileOptions(parsing: call.arguments.values))
        let headers: HTTPHeaders = [
          "content-type": AppleProfile.mediaType,
          "content-disposition": "attachment; filename=\"\(profile.fileName)\"",
        ]
        call.respond(HTTPResponse(headers: headers, body: profile.content))
      },
    ]
  }

  func reportLists(_ call: Call) {
    controller.loops.metrics { [self] in call.answer(["lists": lists($0)]) }
  }

  /// Counting reads every list, so it gets a thread, and shares the limit on explanations.
  private func reportUniqueRules(_ call: Call) {
    guard explanationsUnderWay < Self.explanationLimit else { return reportLists(call) }
    explanationsUnderWay += 1
    controller.lists.countUniqueRules { [self] unique in
      explanationsUnderWay -= 1
      controller.loops.metrics { [self] metrics in
        let counted = lists(metrics).map {
          $0.adding(["unique": unique[$0["name"].string ?? ""]])
        }
        call.answer(["lists": counted])
      }
    }
  }

  private func explain(_ call: Call) throws(Failure) {
    let name = try call.arguments.required("name", call.arguments.name())
    let question = Question(name, try call.arguments.type() ?? .a)
    let client = try controller.configuration.devices.client(typed: call.arguments.values("client"))
    guard explanationsUnderWay < Self.explanationLimit else {
      return call.respond(.error(429, "too many explanations are under way. Wait a moment."))
    }
    explanationsUnderWay += 1
    controller.explain(question, from: client) { [self] report in
      explanationsUnderWay -= 1
      call.answer(report.json)
    }
  }

  private func status(_ metrics: ResolverMetrics, _ call: Call) -> JSON {
    let settings = controller.state.settings
    let health = controller.queryLog.health
    let results = QueryResult.allCases.map { JSON.Member($0.name, metrics[$0].json) }
    let cache: JSON = [
      "entries": metrics.cacheEntries, "bytes": metrics.cacheBytes, "size": settings.cache.size,
    ]
    let queryLog: JSON = [
      "mode": settings.queryLog.mode.rawValue, "privacy": settings.queryLog.privacy.rawValue,
      "dropped": health.dropped, "error": health.error,
    ]
    let upstreams = controller.state.upstreamsInForce.map { upstream in
      let counts = metrics.upstreams.first { $0.name == upstream.name }
      return Self.upstream(upstream, counts ?? UpstreamMetrics(name: upstream.name))
    }
    let profiles = ProfileOptions.Transport.allCases.map(\.rawValue).filter { transport in
      let options = try? ProfileOptions { $0 == "protocol" ? [transport] : [] }
      return options.flatMap { try? AppleProfile(settings.encrypted, $0) } != nil
    }
    let now = Clock.wall
    let utcOffset = Clock.localOffset(at: now)
    let localTime = now + utcOffset
    return [
      "version": pinionVersion, "ready": !controller.isStopping,
      "uptime_seconds": (Clock.now - controller.started).wholeSeconds,
      "local_time": "\(localTime.date)T\(localTime.timeOfDay)",
      "utc_offset_seconds": utcOffset.wholeSeconds,
      "memory_bytes": ProcessFigures.residentBytes, "listen": settings.listen.map(\.description),
      "config": reloader.source.resolvedPath, "caller": call.peer, "queries": JSON.object(results),
      "cache": cache, "has_password": controller.password.current != nil,
      "pauses": pauses, "portal": portal, "manual_rules": rules.count,
      "requests": controller.requests.waiting.count,
      "routes": RouteReport.all(under: controller.configuration.policy),
      "upstreams": upstreams, "lists": lists(metrics), "query_log": queryLog,
      "profiles": profiles, "editing": settings.admin.allowsEditing,
      "addresses": controller.state.reachableAddresses, "groups": groups,
      "shared_state": controller.replication?.report,
      "problems": controller.problems(metrics, reloader: reloader),
    ]
  }

  private var groups: [JSON] {
    let minute = Clock.minuteOfWeek(at: Clock.wall)
    return controller.state.settings.groups.map { group in
      [
        "name": group.name, "additive": group.isAdditive, "schedule": group.schedule?.description,
        "in_force": group.schedule?.contains(minuteOfWeek: minute) ?? true,
      ]
    }
  }

  private func lists(_ metrics: ResolverMetrics) -> [JSON] {
    controller.lists.statuses.map { list in
      let age = list.updated.map { max(Clock.wall - $0, .zero).wholeSeconds }
      return list.json.adding(["hits": metrics.listHits[list.name] ?? 0, "age_seconds": age])
    }
  }

  private static func upstream(_ upstream: UpstreamSettings, _ counts: UpstreamMetrics) -> JSON {
    let trust = upstream.trust
    let hasExpired = trust.pinsExpire.map { $0 <= Clock.wall } ?? false
    let state =
      !trust.hasPins
      ? "none" : hasExpired ? "expired" : trust.pinMode == .report ? "reported" : "enforced"
    let pins: JSON = [
      "state": state, "count": trust.pins.count + trust.leafPins.count, "expire": trust.pinsExpire,
      "failures": counts.pinFailures,
    ]
    let timings: JSON = [
      "connect": counts.connectDuration.meanMilliseconds,
      "tls": counts.tlsDuration.meanMilliseconds,
      "query": counts.latency?.inMilliseconds ?? counts.queryDuration.meanMilliseconds,
    ]
    let match = upstream.networkMatch ?? NetworkMatch()
    let refused = match.refused.map { ($0.key.description, $0.value) }.sorted(by: <).map {
      ["domain": $0, "reason": $1] as JSON
    }
    return [
      // A path may hold an account's key.
      "name": upstream.name, "url": upstream.url.maskedOrigin,
      "encrypted": upstream.transport.isEncrypted,
      "match_domains": upstream.matchDomains.map(\.description), "up": counts.isUp,
      "queries": counts.queries, "errors": counts.errors.values.reduce(0, +),
      "last_error": counts.lastError, "timings_ms": timings, "pins": pins,
      "when": upstream.when, "in_force": upstream.isInForce, "reason": upstream.conditionsReason,
      "interface": match.interface, "learned_domains": match.learned.map(\.description),
      "refused_domains": refused,
    ]
  }
}
