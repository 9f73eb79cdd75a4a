import Configuration
import DNSSEC
import DNSWire
import Forwarding
import Lists
import Platform
import Primitives
import Resolution
import Settings

/// Something that is wrong now and wants a person, in words that `status` and the dashboard show.
package struct Problem: Equatable, JSONConvertible {
  /// The raw value is the `kind` in the API.
  package enum Kind: String {
    case portalSuspected = "portal_suspected"
    case upstreamsDown = "upstreams_down"
    case dnssecFailing = "dnssec_failing"
    case reloadRefused = "reload_refused"
    case restartNeeded = "restart_needed"
    case addressAbsent = "address_absent"
    case listNotLoaded = "list_not_loaded"
    case leaseFileSkipped = "lease_file_skipped"
    case notSaved = "not_saved"
    case editLeftOut = "edit_left_out"
    case rulesOrphaned = "rules_orphaned"
    case sharingDown = "sharing_down"
    case sharedRecordsIgnored = "shared_records_ignored"
    case clocksDiffer = "clocks_differ"
  }

  package static let portalAdvice =
    "This looks like a network with a sign-in page. If it is one, run \"pinion portal 5m\" and "
    + "open a browser. For those five minutes, names go to the network's resolver in clear text."

  package let kind: Kind
  package let message: String

  package var json: JSON { ["kind": kind.rawValue, "message": message] }
}

extension Controller {
  /// The worst first. `metrics` is what the loops report.
  package func problems(_ metrics: ResolverMetrics, reloader: Reloader) -> [Problem] {
    outage(metrics.upstreams) + failingAnchor(metrics.dnssec) + reloader.problems + absentAddresses
      + missingLists + (replication?.problems ?? [])
      + unsavedState + state.orphanWarnings.map { Problem(kind: .rulesOrphaned, message: $0) }
      + neighbourhood.leaseWarnings.map { Problem(kind: .leaseFileSkipped, message: $0) }
      + state.edited.problems.map {
        Problem(kind: .editLeftOut, message: $0.prefix(1).uppercased() + $0.dropFirst())
      }
  }

  /// The upstreams that take every name count, or all of them if each has match domains.
  private func outage(_ metrics: [UpstreamMetrics]) -> [Problem] {
    let all = state.upstreams.filter(\.isInForce)
    let general = configuration.policy.routes.first { $0.domain.isRoot && !$0.isLocalNetwork }
    let names = Set(general?.upstreams ?? all.map(\.name))
    let counted = metrics.filter { names.contains($0.name) }
    guard !counted.isEmpty, !counted.contains(where: \.isUp) else { return [] }
    let scope = names.count == all.count ? "" : " without match domains"
    let down = Problem(
      kind: .upstreamsDown,
      message: "Every upstream\(scope) is down, so most names that are not in the cache fail. "
        + "\"pinion doctor\" looks for the cause.")
    guard counted.allSatisfy(\.suggestsPortal), state.portal == nil else { return [down] }
    return [Problem(kind: .portalSuspected, message: Problem.portalAdvice), down]
  }

  private func failingAnchor(_ metrics: ValidationMetrics) -> [Problem] {
    guard let failure = metrics.anchorFailure else { return [] }
    let message =
      "DNSSEC validation fails for every name under \(failure). \"pinion doctor\" looks for the cause."
    return [Problem(kind: .dnssecFailing, message: message)]
  }

  /// The listen addresses that the host does not have at this moment.
  package var absentAddresses: [Problem] {
    state.settings.listenAddresses.filter { !$0.isOptional && !$0.endpoint.host.isOnThisHost }.map {
      Problem(
        kind: .addressAbsent,
        message:
          "This host does not have the address \($0.endpoint.host) (\($0.service.rawValue)). "
          + "pinion will answer there as soon as it does. If it never will, correct the address.")
    }
  }

  private var missingLists: [Problem] {
    lists.statuses.filter { !$0.isLoaded }.map { list in
      let cause = list.lastError ?? "its first download has not ended"
      return Problem(
        kind: .listNotLoaded,
        message: "The list \(list.name.quoted) has never loaded, and blocks nothing: \(cause)")
    }
  }

  private var unsavedState: [Problem] {
    let message =
      ruleStore.failure.map { "Manual rules are not being saved: \($0)" }
      ?? stateFolder.failure.map { "\(StateFolder.consequence) The cause: \($0)" }
      ?? (state.edited.damage == nil ? unreadEdits() : nil).map { "No edit can be made: \($0)" }
    return message.map { [Problem(kind: .notSaved, message: $0)] } ?? []
  }
}

extension Reloader {
  package var problems: [Problem] {
    var problems: [Problem] = []
    if let refusal {
      let message = "The last reload was refused, so the earlier settings are in force: \(refusal)"
      problems.append(Problem(kind: .reloadRefused, message: message))
    }
    if !postponed.isEmpty {
      let message = "The change to \(postponed.joined(separator: " and ")) needs a restart."
      problems.append(Problem(kind: .restartNeeded, message: message))
    }
    return problems
  }
}
