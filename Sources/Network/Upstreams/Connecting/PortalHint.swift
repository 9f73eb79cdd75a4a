import Trust

/// What clients are told about the failures that a network's sign-in page causes: it answers in the
/// upstream's place, or turns the connection away. pinion never enters portal mode by itself, since an
/// attacker can cause the same.
enum PortalHint {
  static var turnedAway: StaticString {
    "cannot connect to the upstream; if this network has a sign-in page, run: pinion portal 5m"
  }

  static func text(for reason: TrustFailure.Reason) -> StaticString? {
    switch reason {
    case .wrongHost:
      "upstream certificate is for another host; if this network has a sign-in page, run: pinion portal 5m"
    case .unknownIssuer:
      "upstream certificate is from an unknown issuer; if this network has a sign-in page, run: pinion portal 5m"
    case .notTLS:
      "upstream does not speak TLS; if this network has a sign-in page, run: pinion portal 5m"
    default: nil
    }
  }
}
