import Configuration
import PinUpdates
import Platform
import Primitives
import Settings
import Trust

extension Command {
  static let keygen = Command(
    name: "keygen", summary: "Make a key for signing pin bundles",
    details: """
      Writes a new Ed25519 private key to a file that only you can read, and prints the public key \
      for pin_updates. Keep the file away from the machines that run the proxy.
      """,
    arguments: [Argument("FILE", "Where to write the private key", completion: .files)],
    options: [.json], run: makeKey)

  static let sign = Command(
    name: "sign", summary: "Sign a pin bundle",
    details: """
      Reads a YAML or JSON file whose "upstreams" maps an upstream's name or host to its pins, \
      leaf_pins, pin_mode and pins_expire, and prints the signed bundle.
      """,
    arguments: [Argument("FILE", "The pins to publish", completion: .files)],
    options: [
      Option("key", value: "FILE", "The private key, from keygen (required)", completion: .files),
      Option(
        "password-file", value: "FILE", "The key's password, if it has one", completion: .files),
      Option("serial", value: "NUMBER", "Higher than the last bundle's (default: the time)"),
      Option("expires", value: "WHEN", "A date, or a time from now (default: 90d)"),
      Option("output", letter: "o", value: "FILE", "Replace this file instead", completion: .files),
    ], run: signBundle)

  private static func makeKey(_ invocation: Invocation) throws(Failure) -> Int32 {
    let path = try invocation.required("FILE")
    let signer = try BundleSigner()
    try signer.save(to: path)
    invocation.report(["key_file": path, "public_key": signer.publicKey.description]) {
      """
      # The private key is in \(path.printable). Give each proxy this:
      pin_updates:
        source: https://example.net/pins.json  # or a path
        public_key: "\(signer.publicKey)"
      """
    }
    return 0
  }

  private static func signBundle(_ invocation: Invocation) throws(Failure) -> Int32 {
    let now = Clock.wall
    let serial = try invocation.value("serial", as: "a whole number") {
      UInt($0).flatMap(Int.init(exactly:))
    }
    let expires = try invocation.value("expires", as: "a date or a duration in the future") {
      text in
      (Timestamp(text) ?? Interval(text).map { now + $0 }).flatMap { $0 > now ? $0 : nil }
    }
    let bundle = PinBundle(
      serial: serial ?? now.seconds, expires: expires ?? now + .days(90),
      entries: try entries(in: try invocation.required("FILE")))
    let signer = try BundleSigner(
      reading: try invocation.required("key"),
      passwordFile: invocation.value("password-file"))
    let content = try signer.sign(bundle).json.fileContent
    guard content.count <= SignedBundle.sizeLimit else {
      throw .usage(
        "the bundle is larger than the \(SignedBundle.sizeLimit) bytes that a proxy reads.")
    }
    try invocation.deliver(content)
    Terminal.printError(
      "Signed bundle \(bundle.serial). Proxies accept it until \(bundle.expires.date).")
    return 0
  }

  private static func entries(in path: String) throws(Failure) -> [String: PinBundle.Entry] {
    let document = try JSON(
      yaml: try Files.readInput(path, limit: SignedBundle.sizeLimit), path: path)
    do throws(Failure) {
      if let stray = document.members?.first(where: { $0.key != "upstreams" }) {
        throw .usage("unknown key \(stray.key.quoted). The file holds only \"upstreams\".")
      }
      return try PinBundle.entries(in: document)
    } catch { throw error.within(path.printable) }
  }
}

extension Invocation {
  /// Writes a command's product to `--output`, or else to standard output.
  func deliver(_ content: [UInt8]) throws(Failure) {
    if let path = value("output") { return try Files.write(content, to: path, permissions: 0o644) }
    guard Terminal.write(content) else { throw Failure("cannot write to standard output") }
  }
}
