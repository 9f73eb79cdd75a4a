import DNSWire
import Primitives

extension Evaluation {
  /// Takes the cause of a SERVFAIL from its Extended DNS Errors, if they are about DNSSEC. They are
  /// the validator's, or those of an upstream that validates.
  mutating func noteDNSSECFailure(in answer: Answer) {
    let errors = answer.errors
    let codes = ExtendedError.Code.dnssecBogus.rawValue...ExtendedError.Code.nsecMissing.rawValue
    guard let error = errors.first(where: { codes.contains($0.code) }) else { return }
    let isFiltered = errors.contains { $0.code == ExtendedError.Code.filtered.rawValue }
    cause = isFiltered ? .upstreamFilter : .dnssec
    let text = error.text.isEmpty ? "the upstream reports extended error \(error.code)" : error.text
    subject = Array(text.printable.utf8.prefix(Name.maximumLength))
  }
}

extension Cause {
  /// Whether the subject is the text of a DNSSEC failure, and not a name.
  package var isDNSSECFailure: Bool { self == .dnssec || self == .upstreamFilter }
}
