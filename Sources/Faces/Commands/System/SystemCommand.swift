import Control
import DNSWire
import Platform
import Primitives
import Settings

extension Command {
  static var system: Command {
    let options = [
      Option("dry-run", "Show the changes without making them"),
      Option(
        "root", value: "FOLDER", "Change the system in this folder, and tell no service",
        completion: .files), .json,
    ]
    let use = Command(
      name: "use", summary: "Send this host's DNS to pinion",
      details: """
        Checks that pinion runs and can reach an upstream. Then it adds a file to the configuration
        of systemd-resolved or NetworkManager, whichever is in charge, or else sets /etc/resolv.conf
        aside and writes a new one. It needs root.
        """, options: options, run: runUse)
    let restore = Command(
      name: "restore", summary: "Undo \"pinion system use\"",
      details: "It needs root, but neither a running proxy nor a valid configuration.",
      options: options, run: runRestore)
    return Command(
      name: "system", summary: "Point this host's resolver at pinion, or undo that",
      subcommands: [use, restore])
  }
}

private func runUse(_ invocation: Invocation) throws(Failure) -> Int32 {
  let host = try Host(root: invocation.value("root") ?? "/")
  let settings = try invocation.settings()
  var plan = try host.planToUse(workingAddresses(of: settings))
  let vpns = host.isLive ? VPN.all() : []
  let matched = host.isLive ? settings.onCurrentNetwork : settings
  plan.notes += host.searchDomains.warnings(under: matched, besides: vpns)
  plan.notes += vpns.compactMap {
    $0.warning(under: matched, isBehindResolved: host.isBehindResolved)
  }
  if vpns.isEmpty, !plan.changes.isEmpty, !host.isBehindResolved,
    !settings.upstreams.contains(where: { $0.when?.interface != nil })
  {
    plan.notes.append(VPN.advice)
  }
  if !invocation.has("dry-run") {
    do { try plan.apply(to: host) } catch {
      // Half a change could leave the host without DNS.
      if plan.isFirstUse { try? host.planToRestore().apply(to: host) }
      throw error
    }
  }
  report(plan, to: invocation, ifEmpty: "This host already uses pinion.")
  return 0
}

private func runRestore(_ invocation: Invocation) throws(Failure) -> Int32 {
  let host = try Host(root: invocation.value("root") ?? "/")
  let plan = host.planToRestore()
  if !invocation.has("dry-run") { try plan.apply(to: host) }
  report(plan, to: invocation, ifEmpty: "There is nothing to restore.")
  return 0
}

/// The addresses on which pinion gives an answer that only an upstream has. Loopback ones are
/// preferred, because they outlast a change of network.
private func workingAddresses(of settings: Settings) throws(Failure) -> [Endpoint] {
  try settings.checkReadiness()
  let all = settings.listen.map(\.reachable)
  let loopback = all.filter(\.address.isLoopback)
  var problems: [String] = []
  let working = (loopback.isEmpty ? all : loopback).filter { address in
    // Whatever answers at an address that this host lacks is not this pinion.
    guard address.host.isOnThisHost else {
      problems.append("this host does not have the address \(address.host)")
      return false
    }
    do throws(Failure) {
      let reply = try DNSExchange(Question(.root, .ns), with: address).reply
      if reply.responseCode == .noError { return true }
      let reasons = reply.extendedErrors.map { ", " + DNSExchange.describe($0) }.joined()
      problems.append("\(address) answers \(reply.responseCode)\(reasons)")
    } catch { problems.append(error.message) }
    return false
  }
  guard working.isEmpty else { return working }
  throw Failure(
    "pinion does not resolve names, so nothing was changed: \(problems.joined(separator: "; ")). "
      + "Run \"pinion doctor\".")
}

private func report(_ plan: HostPlan, to invocation: Invocation, ifEmpty: String) {
  let isDryRun = invocation.has("dry-run")
  invocation.report(["dry_run": isDryRun, "changes": plan.changes, "notes": plan.notes]) {
    let heading = plan.changes.isEmpty ? ifEmpty : isDryRun ? "Would change:" : "Changed:"
    return ([heading] + plan.changes.map(\.text) + plan.notes).joined(separator: "\n")
  }
}
