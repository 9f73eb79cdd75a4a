import OpenSSL
import Primitives
import Settings
import Trust

/// A server's certificates, leaf first, as `pins` and `doctor` show them.
struct ChainListing: JSONConvertible {
  let certificates: [Certificate]
  let isVerified: Bool
  let now: Timestamp

  init(_ report: HandshakeReport, at now: Timestamp) {
    certificates = report.chain?.certificates ?? report.presented
    isVerified = report.chain != nil
    self.now = now
  }

  /// Until the first of them expires; negative afterwards.
  var daysLeft: Int? { certificates.map(daysLeft).min() }

  var json: JSON {
    .array(
      certificates.enumerated().map { index, certificate in
        [
          "role": role(at: index), "subject": certificate.subject, "issuer": certificate.issuer,
          "key": certificate.keyDescription, "pin": certificate.pin,
          "not_before": certificate.notBefore, "not_after": certificate.notAfter,
          "days_left": daysLeft(of: certificate),
        ]
      })
  }

  /// Two lines for each certificate. Those with a pin in `pinned` are marked.
  func text(indent: Int, pinned: [Pin] = []) -> String {
    var table = Table()
    for (index, certificate) in certificates.enumerated() {
      let days = daysLeft(of: certificate)
      let end = certificate.notAfter.date + (days < 0 ? " (expired)" : " (\(days) days)")
      table.add(
        .init(role(at: index)),
        "\(certificate.subject), \(certificate.keyDescription), until \(end)")
      let isPinned = isVerified && pinned.contains(certificate.pin)
      table.add(
        "", .init("\(certificate.pin)\(isPinned ? " (pinned)" : "")", isPinned ? .good : .plain))
    }
    return table.text(indent: indent)
  }

  private func role(at index: Int) -> String {
    index == 0 ? "leaf" : isVerified && index == certificates.count - 1 ? "root" : "intermediate"
  }

  private func daysLeft(of certificate: Certificate) -> Int {
    Int(((certificate.notAfter - now).inSeconds / 86400).rounded(.down))
  }
}
