import HTTP

/// What the token in `admin.read_token_file` may ask for. A route is closed to it until it is named
/// here, and none belongs here that tells what anyone looked up, or who is signed in.
enum ReadAccess {
  private static let routes: Set<Substring> = [
    "openapi.json", "status", "lists", "rules", "services", "explain", "profile", "catalogue",
    "edits", "settings/lists", "settings/allowlists", "settings/devices", "settings/groups",
    "settings/records", "settings/upstreams", "settings/blocking",
  ]

  static func allows(_ request: HTTPRequest) -> Bool {
    guard request.method == "GET" || request.method == "HEAD" else { return false }
    let route = request.path.dropFirst(API.prefix.count)
    // The totals are open. Any other argument could narrow them to one device.
    if route == "activity" { return (try? Arguments(request, known: ["since", "until"])) != nil }
    return routes.contains(route)
  }
}
