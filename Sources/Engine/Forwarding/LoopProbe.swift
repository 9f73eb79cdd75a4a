import DNSWire
import Primitives
import Settings

/// Finds forwarding loops with a name that only this process has a record for. An upstream that
/// returns the record got it by asking this process.
package struct LoopProbe: Sendable {
  private let label: String

  /// `marker` is random, and the same on all of a process's loops.
  package init(marker: UInt64) { label = marker.padded(to: 16, radix: 16) }

  /// The record for a route's domain, or nil if its name would be too long.
  package func record(below domain: Name) -> LocalRecord? {
    let text = RecordData(type: .txt, bytes: [4] + "loop".utf8)
    return Name("\(label).pinion-loop.\(domain.isRoot ? "" : domain.description)")
      .map { LocalRecord($0, text, ttl: 0) }
  }
}
