import Primitives
import Settings

extension KeyTable {
  /// The same three keys stand at the top and in each upstream.
  func proxyKeys<Root>(_ field: WritableKeyPath<Root, ProxySettings>, _ summary: String) -> [Key<
    Root
  >] {
    let choice = Format<ProxySettings.Choice>.scalar("a proxy's URL") { text throws(Failure) in
      try ProxySettings.Choice(parsing: text)
    }
    return [
      Key("proxy", field.appending(path: \.choice), choice.optional, summary),
      Key(
        "proxy_username", field.appending(path: \.username), Format.label.optional,
        "Who signs in to the proxy"),
      Key(
        "proxy_password_file", field.appending(path: \.passwordFile), file.optional,
        "A file that holds that user's password"),
    ]
  }
}
