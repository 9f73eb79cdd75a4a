import Daemon
import Primitives

extension Command {
  static var serve: Command {
    Command(
      name: "serve", summary: "Run the proxy in the foreground",
      details: """
        Without a configuration, it answers on port 53 of the loopback addresses, forwards to Quad9
        and Cloudflare over pinned DoH, and blocks the built-in list. A flag replaces the whole list
        that the file or the environment gives.

        SIGHUP reloads. SIGTERM and SIGINT finish the queries in flight and exit.
        """,
      options: Option.settings
    ) { invocation throws(Failure) in
      try Server.run(source: invocation.settingsSource)
    }
  }
}
