import Configuration
import Control
import Platform
import Primitives
import Settings

extension Command {
  static let signIn: [Command] = [login, password, sessions]

  private static var login: Command {
    Command(
      name: "login", summary: "Show a link and a QR code that sign in to the dashboard",
      details: "The link works once, for ten minutes.",
      options: [
        Option(
          "url", value: "URL", "Where browsers reach pinion, as behind a proxy or in a container"),
        .json,
      ]
    ) { invocation throws(Failure) in
      let proxy = try invocation.admin()
      let answer = try proxy.call("POST", "login", ["url": invocation.value("url")])
      let isForThisHost = answer["warning"] != .null
      let how = isForThisHost ? "Open this link on this host" : "Scan the code or open this link"
      invocation.report(answer) {
        let code = TerminalQRCode(rows: answer["qr"].elements.map(\.shown))
        return """
          \(code.text(coloured: Terminal.showsColour))

          \(how). It signs one browser in, within ten minutes.
          \(answer["url"].shown)
          """
      }
      guard isForThisHost else { return 0 }
      Terminal.printError("warning: \(answer["warning"].shown)")
      let isInstalled = invocation.settingsSource.path == SettingsSource.systemPath
      if isInstalled, proxy.settings.listen.allSatisfy(\.address.isLoopback) {
        Terminal.printError("To serve your network and sign a phone in, run \"sudo pinion-lan\".")
      }
      return 0
    }
  }

  private static var password: Command {
    Command(
      name: "password", summary: "Set the dashboard's password",
      details: """
        It asks twice, or reads one line from standard input. Browsers that signed in with the old
        password are signed out. The proxy need not be running.
        """,
      options: [.json]
    ) { invocation throws(Failure) in
      let proxy = try invocation.admin()
      let password = try readPassword()
      if proxy.isListening {
        _ = try proxy.call(
          "PUT", "password", body: Array((["password": password] as JSON).text.utf8))
      } else {
        try save(PasswordHash(of: password), for: proxy.settings)
      }
      invocation.report(["has_password": true]) { "The dashboard's password is set." }
      return 0
    }
  }

  private static var sessions: Command {
    Command(
      name: "sessions", summary: "Show the browsers that are signed in to the dashboard",
      options: [.json], subcommands: [endSession]
    ) { invocation throws(Failure) in
      let answer = try invocation.admin().call("GET", "sessions")
      let sessions = answer["sessions"].elements
      var table = Table("ID", "BROWSER", "ADDRESS", "LAST SEEN")
      for session in sessions {
        let idle = Timestamp(session["last_seen"].shown).map { Clock.wall - $0 } ?? .zero
        table.add(
          .init(session["id"].shown), .init(session["browser"].shown),
          .init(session["address"].shown), "\(idle.inSeconds.json.asLength) ago")
      }
      invocation.report(answer) {
        sessions.isEmpty ? "No browser is signed in. \"pinion login\" signs one in." : table.text()
      }
      return 0
    }
  }

  private static var endSession: Command {
    Command(
      name: "end", summary: "Sign one browser out",
      arguments: [Argument("ID", "As \"pinion sessions\" shows it")], options: [.json]
    ) { invocation throws(Failure) in
      let answer = try invocation.admin().call("DELETE", "sessions", ["id": invocation.value("ID")])
      invocation.report(answer) {
        "The browser at \(answer["ended"]["address"].shown) is signed out."
      }
      return 0
    }
  }
}

private func readPassword() throws(Failure) -> String {
  // Room for the longest password in any encoding, and the most that a terminal takes.
  let limit = 4096
  let password =
    try Terminal.hasKeyboard
    ? Terminal.readHiddenLine(prompt: "New password: ", limit: limit)
    : Terminal.readLine(limit: limit)
  try PasswordHash.validate(password)
  guard Terminal.hasKeyboard else { return password }
  let repeated = try Terminal.readHiddenLine(prompt: "Once more: ", limit: limit)
  guard repeated.utf8.elementsEqual(password.utf8) else {
    throw .usage("the two passwords differ, so nothing has changed. Try again.")
  }
  return password
}

/// Root writes as the service's user, who must be able to read the file and could plant links for root.
private func save(_ hash: PasswordHash, for settings: Settings) throws(Failure) {
  let folder = settings.stateFolder
  if Environment.isRoot, let account = try settings.user.map(Account.init) {
    account.provide(folder: folder)
    if !account.isCurrent { try account.become() }
  } else if Environment.isRoot, let owner = Files.status(of: folder)?.owner, !owner.isRoot {
    do { try owner.become() } catch {
      throw error.failure(to: "become the owner of \(folder.printable)")
    }
  }
  do {
    try Files.makeFolder(folder)
    try hash.write(stateFolder: folder)
  } catch {
    throw Failure("\(error). Run this with sudo, and check that pinion's user can write state_dir.")
  }
}
