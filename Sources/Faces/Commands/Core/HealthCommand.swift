import DNSWire
import HTTP
import Platform
import Primitives
import Settings

extension Command {
  static var health: Command {
    Command(
      name: "health", summary: "Exit 0 if the running proxy is ready",
      details: """
        Ready means that the ports are open, and with "readiness: lists" that every list has a copy
        and the store of shared_state has been tried. It does not depend on the upstreams. This asks
        /readyz, through the socket in the state folder or else at the admin address. If that is off
        or speaks HTTPS, it sends a DNS query for localhost instead.
        """,
      options: [.json]
    ) { invocation throws(Failure) in
      let proxy = try invocation.admin()
      do throws(Failure) { try proxy.settings.checkReadiness(over: proxy.localChannel()) } catch {
        if invocation.wantsJSON {
          Terminal.print((["ready": false, "error": error.message] as JSON).prettyText)
        }
        throw error
      }
      invocation.report(["ready": true]) { "ready" }
      return 0
    }
  }
}

extension Settings {
  /// Within the 5 s that container health checks are usually given.
  private static let healthTimeout = Interval.seconds(3)

  func checkReadiness(over local: AdminChannel? = nil) throws(Failure) {
    let speaksHTTP = !admin.listen.isEmpty && admin.tls == nil
    guard let channel = local == nil && speaksHTTP ? try .anonymous(self) : local else {
      return try checkAnswers()
    }
    let response: HTTPResponse
    do { response = try channel.send("GET", "/readyz", within: Self.healthTimeout) } catch {
      throw notRunning(error)
    }
    guard response.status != 200 else { return }
    let reason = String(decoding: response.body, as: UTF8.self).trimmed
    if reason.hasPrefix("not ready") { throw Failure("\(reason.printable).") }
    throw notRunning(Failure("not ready: /readyz gave status \(response.status)"))
  }

  func notRunning(_ cause: Failure) -> Failure {
    let address = admin.listen.first.map { " with the admin address \($0.reachable)" } ?? ""
    return Failure(
      "\(cause.message). Check that pinion is running\(address), or name its file with --config.")
  }

  private func checkAnswers() throws(Failure) {
    guard let name = Name("localhost") else { return }
    do {
      _ = try DNSExchange(
        Question(name, .a), with: listen.reachable[0], timeout: Self.healthTimeout)
    } catch { throw notRunning(error) }
  }
}
