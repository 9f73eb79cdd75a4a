import Assets
import HTTP

/// The files of the Dashboard folder, which are part of the binary.
enum Dashboard {
  private static let mediaTypes: [Substring: String] = [
    "html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml",
    "json": "application/json",
  ]

  /// The page and what it loads. They hold no data, and so need no token.
  static func page(at path: String) -> HTTPResponse? {
    path.hasSuffix(".json") ? nil : file(path == "/" ? "index.html" : String(path.dropFirst()))
  }

  static func file(_ name: String) -> HTTPResponse? {
    guard let file = Assets.file("Dashboard/" + name),
      let type = name.split(separator: ".").last.flatMap({ mediaTypes[$0] })
    else { return nil }
    return HTTPResponse(
      headers: ["content-type": type + "; charset=utf-8"],
      body: file)
  }
}
