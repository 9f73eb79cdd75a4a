import OpenSSL
import Primitives
import Settings

/// A host and its policy, with every file that the policy names read and checked. Immutable, and
/// shared by all loops.
package final class TrustContext: Sendable {
  private static let expiryNotice = Interval.days(30)

  package let host: String
  package let policy: TrustPolicy
  /// The digests of what the files held.
  package let digests: [[UInt8]]

  let identity: Identity?
  let logs: TransparencyLogs?
  private let privateRoots: RootStore?
  /// The policy without any pin bundle.
  private let configured: TrustPolicy

  package init(host: String, policy: TrustPolicy) throws(Failure) {
    self.host = host
    self.policy = policy
    configured = policy
    let roots = try policy.caFile.map(Certificate.load)
    privateRoots = roots.map(RootStore.init)
    identity = try policy.clientIdentity.map(Identity.init)
    logs = try policy.ctLogs.map(TransparencyLogs.init)
    digests =
      [roots, identity?.certifiedKey.chain].map { sha256($0?.flatMap(\.der) ?? []) } + [
        logs?.digest ?? [], identity?.certifiedKey.token?.pinDigest ?? [],
      ]
  }

  /// With the pins that `bundle` has for the upstream `name`, in place of an earlier bundle's. It
  /// reads no file, since the process may have given up the right to.
  package init(_ loaded: TrustContext, pins bundle: PinBundle?, name: String) {
    host = loaded.host
    configured = loaded.configured
    privateRoots = loaded.privateRoots
    identity = loaded.identity
    logs = loaded.logs
    policy = bundle?.applied(to: configured, name: name, host: host) ?? configured
    digests = loaded.digests
  }

  /// The files to watch.
  package var paths: [String] {
    [policy.caFile, policy.ctLogs].compactMap { $0 } + (policy.clientIdentity?.paths ?? [])
  }

  package func warnings(at now: Timestamp) -> [String] {
    pinWarnings(at: now) + (identity?.warnings(at: now) ?? [])
  }

  private func pinWarnings(at now: Timestamp) -> [String] {
    guard policy.hasPins else { return [] }
    let renewal = "Review them and move pins_expire; for a preset, update pinion."
    if let end = policy.pinsExpire, now >= end {
      return ["its pins expired on \(end.date), so any trusted CA is accepted. \(renewal)"]
    }
    var warnings = [("pins", policy.pins), ("leaf_pins", policy.leafPins)]
      .filter { Set($0.1).count == 1 }
      .map { "\($0.0) has no backup pin, so a change of key will cut it off. Add a second one." }
    if let end = policy.pinsExpire, end - now <= Self.expiryNotice {
      warnings.append("its pins expire on \(end.date). \(renewal)")
    }
    return warnings
  }

  /// Checks the chain that a server sent, leaf first: path, dates, purpose, strength and host.
  package func validate(_ presented: [Certificate], at now: Timestamp) throws(TrustFailure)
    -> VerifiedChain
  {
    guard let leaf = presented.first else {
      throw TrustFailure(.invalidCertificate, "the server sent no certificate.")
    }
    let path = try path(from: leaf, through: Array(presented.dropFirst()), at: now)
    guard leaf.covers(host) else { throw .wrongHost(host, in: leaf) }
    // Nothing rests on the signature of the certificate that is trusted outright.
    if let weak = path.first(where: { !$0.hasStrongKey })
      ?? path.dropLast().first(where: { !$0.hasStrongSignature })
    {
      throw .weak(weak)
    }
    return VerifiedChain(leaf: leaf, authorities: Array(path.dropFirst()))
  }

  /// The stores stay apart, so that joining the system's roots does not mean copying them. Ending at
  /// an intermediate in `ca_file` comes last, because a longer path has more keys for pins to match.
  private func path(from leaf: Certificate, through others: [Certificate], at now: Timestamp)
    throws(TrustFailure) -> [Certificate]
  {
    var rejections: [RootStore.Rejection] = []
    func attempt(_ store: RootStore?, isPartial: Bool = false) -> [Certificate]? {
      switch store?.path(from: leaf, through: others, isPartial: isPartial, at: now) {
      case .success(let path): return path
      case .failure(let rejection): rejections.append(rejection)
      case nil: break
      }
      return nil
    }
    let usesSystem = privateRoots == nil || policy.trustSystemRoots
    if let path = attempt(privateRoots) ?? attempt(usesSystem ? .system : nil)
      ?? attempt(privateRoots, isPartial: true)
    {
      return path
    }
    let causes = rejections.compactMap { TrustFailure($0, at: now) }
    throw causes.first ?? .unknownIssuer(of: others.last ?? leaf, caFile: policy.caFile)
  }
}

/// A chain that has passed validation. Pins, staples and SCTs are only ever checked against one of
/// these, never against what the server happened to send.
package struct VerifiedChain: Sendable {
  package let leaf: Certificate
  /// From the leaf's issuer to the root.
  package let authorities: [Certificate]

  fileprivate init(leaf: Certificate, authorities: [Certificate]) {
    self.leaf = leaf
    self.authorities = authorities
  }

  package var certificates: [Certificate] { [leaf] + authorities }

  /// When the first of its certificates expires.
  package var notAfter: Timestamp { authorities.map(\.notAfter).reduce(leaf.notAfter, min) }
}
