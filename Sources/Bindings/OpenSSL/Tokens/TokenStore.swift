import COpenSSL
import Primitives

/// The keys that are open, and the PINs that were refused. It belongs to the tokens' thread.
///
/// After any failure it unloads the provider, which lists the tokens only when it starts. So a token
/// that was unplugged works again at the next handshake.
final class TokenStore {
  private var provider: PKCS11Provider?
  private var keys: [TokenLogin: Key] = [:]
  /// A few wrong PINs lock a token, so each is tried once.
  private var refused: Set<TokenLogin.Attempt> = []

  /// Logs in afresh, since a token that is logged in would take any PIN, and signs as `Key.sign` does.
  func logInAndSign(_ message: [UInt8], as login: TokenLogin) throws(Failure) -> [UInt8] {
    if !refused.contains(login.attempt) { close() }
    let input = try key(for: login).isEd25519 ? message : sha256(message)
    return try sign(input, isPSS: false, as: login)
  }

  func sign(_ input: [UInt8], isPSS: Bool, as login: TokenLogin) throws(Failure) -> [UInt8] {
    let wasOpen = keys[login] != nil
    do {
      return try signOnce(input, isPSS: isPSS, as: login)
    } catch {
      close()
      // The session may date from before a suspend, or before the token was last plugged in.
      guard wasOpen else { throw error }
      return try sign(input, isPSS: isPSS, as: login)
    }
  }

  /// The provider does not say that a PIN was wrong. If it asks again at once, it may have been.
  private func signOnce(_ input: [UInt8], isPSS: Bool, as login: TokenLogin) throws(Failure)
    -> [UInt8]
  {
    let key = try key(for: login)
    func attempt() -> [UInt8]? { provider?.sign(input, isPSS: isPSS, with: key) }
    let (signature, wasAsked) = PINPrompt.answering(with: login.pin, attempt)
    if let signature { return signature }
    let cause = PKCS11Provider.takeError()
    if wasAsked, PINPrompt.answering(with: nil, attempt).wasAsked { throw refuse(login) }
    throw Failure("the token cannot sign with \(login.uri): \(cause).")
  }

  private func key(for login: TokenLogin) throws(Failure) -> Key {
    guard !refused.contains(login.attempt) else { throw refuse(login) }
    if let key = keys[login] { return key }
    do {
      let key = try load(login)
      keys[login] = key
      return key
    } catch {
      close()
      throw error
    }
  }

  /// The provider does not say why it found no key, so its questions for the PIN have to tell.
  private func load(_ login: TokenLogin) throws(Failure) -> Key {
    let provider = if let provider { provider } else { try PKCS11Provider() }
    self.provider = provider
    let uri = login.uri
    let (key, wasAsked) = PINPrompt.answering(with: login.pin) { provider.loadKey(at: uri) }
    if let key { return key }
    guard provider.hasDriver else {
      throw .usage(
        "cannot start the PKCS#11 driver. Install p11-kit-modules and the token's own driver, or "
          + "name that driver's file in the variable PKCS11_PROVIDER_MODULE.")
    }
    guard wasAsked else {
      throw Failure(
        "no token matches \(uri). Check that it is plugged in, that its driver is installed, and "
          + "that pinion's user may use it. \"p11tool --list-tokens\" shows the tokens.")
    }
    if PINPrompt.answering(with: nil, { provider.loadKey(at: uri) }).wasAsked {
      throw refuse(login)
    }
    throw .usage(
      "the token has no private key that matches \(uri). "
        + "\"p11tool --login --list-privkeys\" shows its keys.")
  }

  private func refuse(_ login: TokenLogin) -> Failure {
    refused.insert(login.attempt)
    guard login.pin != nil else {
      return .usage("the token of \(login.uri) needs a PIN. Name a file with it in password_file.")
    }
    return .usage(
      "the token of \(login.uri) refused the PIN, is locked, or asked for the PIN and then did not "
        + "sign. So as not to lock it, pinion does not try this PIN again. Correct the password "
        + "file; or see to the token and restart.")
  }

  private func close() {
    keys = [:]
    provider = nil
  }
}
