import Configuration
import OpenSSL
import Platform
import Primitives
import Profiles
import Settings
import Trust

extension Command {
  static let profile = Command(
    name: "profile", summary: "Write an Apple profile that points a device at this proxy",
    details: """
      Prints a .mobileconfig for the listeners under "encrypted". Installing a later one replaces it.
      """,
    options: [
      Option(
        "protocol", value: "PROTOCOL", "https or tls (default: https, if there is a DoH listener)",
        completion: .words(ProfileOptions.Transport.allCases.map(\.rawValue))),
      Option("device", value: "NAME", "The device's identity, for groups to match"),
      Option("match-domain", value: "DOMAIN", "Send only names under this", repeats: true),
      Option("include-wifi", value: "SSID", "Use the proxy only on this network", repeats: true),
      Option("exclude-wifi", value: "SSID", "Do not use the proxy on this network", repeats: true),
      Option(
        "address", value: "IP", "Where devices reach the proxy, to save a look-up", repeats: true),
      Option("port", value: "PORT", "The port that devices see, if it is forwarded"),
      Option("prohibit-removal", "Keep a supervised device's user from turning it off"),
      Option("root", value: "FILE", "Also install this private root", completion: .files),
      Option("sign", "Sign it, by default with the listeners' certificate"),
      Option(
        "signer", value: "FILE", "Sign with this PKCS#12 file or PEM chain", completion: .files),
      Option("signer-key", value: "FILE", "The PEM chain's key", completion: .files),
      Option("password-file", value: "FILE", "The signer's password", completion: .files),
      Option(
        "output", letter: "o", value: "FILE", "Write to this file instead", completion: .files),
    ], run: writeProfile)

  private static func writeProfile(_ invocation: Invocation) throws(Failure) -> Int32 {
    var options = try ProfileOptions { name in
      // A switch has no value.
      invocation.has(name) && invocation.values(name).isEmpty ? ["true"] : invocation.values(name)
    }
    let listeners = try invocation.settings(checkingFiles: false).encrypted
    options.roots = try invocation.value("root").map(Certificate.load) ?? []
    options.signer = try signer(for: invocation, listeners: listeners).map(Identity.init)
    let profile = try AppleProfile(listeners, options)
    if options.signer != nil, Terminal.isInteractive, !invocation.has("output") {
      throw invocation.misuse("a signed profile is not text. Give --output, or redirect it.")
    }
    try invocation.deliver(profile.content)
    for warning in profile.warnings { Terminal.printError("warning: \(warning)") }
    return 0
  }

  private static func signer(for invocation: Invocation, listeners: EncryptedSettings?)
    throws(Failure) -> IdentitySource?
  {
    guard
      invocation.has("signer") || invocation.has("signer-key") || invocation.has("password-file")
    else {
      guard invocation.has("sign"), let tls = listeners?.tls else { return nil }
      return IdentitySource(.pem(certificate: tls.certificate, key: tls.key))
    }
    let path = try invocation.required("signer")
    return IdentitySource(
      invocation.value("signer-key").map { .pem(certificate: path, key: $0) } ?? .pkcs12(path),
      password: invocation.value("password-file").map { .file($0) })
  }
}
