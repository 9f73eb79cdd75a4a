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
        Ready means that the lists are loaded and the ports are open; it does not depend on the
        upstreams. This asks /readyz, through the socket in the state folder or else at the admin
        address. If that is off or speaks HTTPS, it sends a DNS query for localhost instead.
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

  func checkReadiness(over channel: AdminChannel? = nil) throws(Failure) {
    do throws(Failure) {
      if let channel {
        try Self.askReadiness(
          over: channel.stream, headers: channel.headers, by: Clock.now + Self.healthTimeout)
      } else if let address = admin.listen?.reachable, admin.tls == nil {
        try Self.askReadiness(at: address)
      } else if let name = Name("localhost") {
        _ = try DNSExchange(
          Question(name, .a), with: listen[0].reachable, timeout: Self.healthTimeout)
      }
    } catch { throw notRunning(error) }
  }

  func notRunning(_ cause: Failure) -> Failure {
    let address = admin.listen.map { " with the admin address \($0.reachable)" } ?? ""
    return Failure(
      "\(cause.message). Check that pinion is running\(address), or name its file with --config.")
  }

  private static func askReadiness(at address: Endpoint) throws(Failure) {
    let deadline = Clock.now + healthTimeout
    let socket: Socket
    do { socket = try Socket.connected(to: address, by: deadline) } catch {
      throw error.failure(to: "reach \(address)")
    }
    try askReadiness(over: TCPStream(socket), headers: ["host": "\(address)"], by: deadline)
  }

  private static func askReadiness(
    over stream: any ByteStream, headers: HTTPHeaders, by deadline: Instant
  ) throws(Failure) {
    let request = HTTPRequest(method: "GET", target: "/readyz", headers: headers)
    let status = try HTTPClient.send(request, over: stream, by: deadline).status
    guard status == 200 else { throw Failure("not ready: /readyz gave status \(status)") }
  }
}
