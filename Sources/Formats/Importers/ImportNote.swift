/// What someone who imports should know. The text is one line, and safe to print.
package struct ImportNote: Hashable, Sendable, CustomStringConvertible {
  package enum Severity: String, CaseIterable, Sendable {
    /// Carried over, but it works differently now.
    case changed
    /// In use, and not carried over.
    case omitted
    /// The network or its privacy suffers unless this is dealt with first.
    case critical
  }

  package let severity: Severity
  package let text: String

  /// The warning that goes with `PeerImport.hasStandInUpstreams`.
  package static func standInUpstreams(for peer: String) -> Self {
    Self(
      severity: .critical,
      text: "none of \(peer)'s general upstreams was carried over, so queries go to Quad9 and "
        + "Cloudflare. Change \"upstreams\" if you want others.")
  }

  package var description: String {
    switch severity {
    case .changed: "note: \(text)"
    case .omitted: "not carried over: \(text)"
    case .critical: "WARNING: \(text)"
    }
  }
}
