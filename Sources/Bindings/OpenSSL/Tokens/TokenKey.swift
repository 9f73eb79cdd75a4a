import Platform
import Primitives
import Synchronization

/// A private key that stays in a PKCS#11 token. Any thread may ask it to sign. Only one thread talks
/// to tokens, since a call may take seconds or never return.
package final class TokenKey: Sendable {
  /// How long a start, a reload or a command waits. A key may need a touch.
  private static let timeout = Interval.seconds(20)
  /// Requests that may wait for the tokens' thread: one for each loop and upstream, and to spare.
  private static let queueLimit = 256

  /// What a key signs to show which certificate is its own. Not every token stores the public key.
  private static let challenge = Array("pinion looks for this key's certificate".utf8)

  /// The keys' signatures of the challenge, so that a reload need not wait for a token.
  private static let proofs = Mutex<[TokenURI: (attempt: TokenLogin.Attempt, signature: [UInt8])]>(
    [:])
  private static let queued = Atomic(0)
  private static let store = Mutex<LoopHandle<TokenStore>?>(nil)

  private let login: TokenLogin

  private init(_ login: TokenLogin) { self.login = login }

  /// Opens the key, and finds its certificate. Returns nil if none of them is the key's.
  package static func open(
    _ uri: TokenURI, pin: Secret?, among certificates: [Certificate]
  ) throws(Failure) -> CertifiedKey? {
    // What an editor added would cost one of the token's few tries.
    guard pin?.isOneCleanLine != false else {
      throw .usage(
        "the password file of \(uri) must hold the PIN and nothing else. Save it as one line of "
          + "UTF-8, without a byte order mark or spaces around it.")
    }
    let login = TokenLogin(uri, pin: pin)
    func certified(by signature: [UInt8]) -> CertifiedKey? {
      certificates.first { $0.publicKey?.verifies(signature, of: challenge) == true }
        .flatMap { CertifiedKey(TokenKey(login), certificate: $0, among: certificates) }
    }
    if let proof = proofs.withLock({ $0[uri] }), proof.attempt == login.attempt,
      let known = certified(by: proof.signature)
    {
      return known
    }
    let signature = try ask { store throws(Failure) in try store.logInAndSign(challenge, as: login)
    }
    proofs.withLock { $0[uri] = (login.attempt, signature) }
    return certified(by: signature)
  }

  /// Tells this from the same key with another PIN. It must not leave the process.
  package var pinDigest: [UInt8]? { login.attempt.pinDigest }

  /// Signs a SHA-2 digest, or with Ed25519 a whole message. On a loop, call it inside a `Coroutine`.
  package func sign(_ input: [UInt8], isPSS: Bool) throws(Failure) -> [UInt8] {
    try Self.ask { [login] store throws(Failure) in try store.sign(input, isPSS: isPSS, as: login) }
  }

  private static func ask<Answer: Sendable>(
    _ request: @escaping @Sendable (TokenStore) throws(Failure) -> Answer
  ) throws(Failure) -> Answer {
    guard queued.load(ordering: .relaxed) < queueLimit else { throw silence }
    let store = try startedStore()
    let abandoned = AbandonedFlag()
    defer { abandoned.value.store(true, ordering: .relaxed) }
    let answer: Result<Answer, Failure>? = Coroutine.wait(timeout: timeout) { reply in
      queued.add(1, ordering: .relaxed)
      store.post { store in
        queued.subtract(1, ordering: .relaxed)
        guard !abandoned.value.load(ordering: .relaxed) else { return }
        reply(Result { () throws(Failure) in try request(store) })
      }
    }
    guard let answer else { throw silence }
    return try answer.get()
  }

  private static func startedStore() throws(Failure) -> LoopHandle<TokenStore> {
    try store.withLock { store throws(Failure) in
      if let store { return store }
      let started = Promise<LoopHandle<TokenStore>>()
      try Thread.detach(name: "pinion-token") {
        guard let loop = try? EventLoop() else { return }
        started.fulfil(LoopHandle(TokenStore(), on: loop))
        loop.run()
      }
      guard let made = started.wait(timeout: timeout) else {
        throw Failure("cannot start the thread that talks to tokens")
      }
      store = made
      return made
    }
  }

  private static var silence: Failure {
    Failure("the token does not answer. If it waits for a touch, touch it; or plug it in again.")
  }
}

/// Set once nobody waits for a request, so that a slow token does not fall ever further behind.
private final class AbandonedFlag: Sendable {
  let value = Atomic(false)
}

/// A key's place and its token's PIN, which is kept because a token may ask for it again.
struct TokenLogin: Hashable, @unchecked Sendable {
  /// One PIN for one token, whichever of its keys is meant.
  struct Attempt: Hashable {
    let token: String
    let pinDigest: [UInt8]?
  }

  let uri: TokenURI
  /// Never written after this is made.
  let pin: Secret?
  let attempt: Attempt

  init(_ uri: TokenURI, pin: Secret?) {
    self.uri = uri
    self.pin = pin
    attempt = Attempt(token: uri.token, pinDigest: pin?.digest)
  }

  static func == (left: Self, right: Self) -> Bool {
    left.uri == right.uri && left.attempt == right.attempt
  }

  func hash(into hasher: inout Hasher) { hasher.combine(uri) }
}
