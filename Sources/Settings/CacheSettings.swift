import DNSWire
import Primitives

package struct CacheSettings: Equatable, Validatable, Sendable {
  /// In bytes, bookkeeping included.
  package var size = 8 << 20
  package var minimumTTL = Interval.zero
  package var maximumTTL = Interval.hours(24)
  package var minimumNegativeTTL = Interval.zero
  package var maximumNegativeTTL = Interval.hours(1)
  /// How long after it expires an answer may still bridge an outage.
  package var serveStale = Interval.hours(24)
  /// Whether such an answer is served at once, even while the upstreams are well.
  package var optimistic = false
  package var prefetch = true
  package var persist = true

  package init() {}

  package var bounds: TTLBounds {
    var bounds = TTLBounds(
      minimum: minimumTTL.asTTL, maximum: maximumTTL.asTTL,
      negativeMaximum: maximumNegativeTTL.asTTL)
    bounds.negativeMinimum = min(minimumNegativeTTL, maximumTTL).asTTL
    return bounds
  }

  package func validate() throws(InvalidSetting) {
    guard minimumTTL <= maximumTTL else {
      throw InvalidSetting(
        "\(minimumTTL) is above max_ttl (\(maximumTTL)). Lower it.", at: ["min_ttl"])
    }
    guard minimumNegativeTTL <= maximumNegativeTTL else {
      throw InvalidSetting(
        "\(minimumNegativeTTL) is above max_negative_ttl (\(maximumNegativeTTL)). Lower it.",
        at: ["min_negative_ttl"])
    }
    guard !optimistic || serveStale > .zero else {
      throw InvalidSetting(
        "it serves expired answers, which serve_stale forbids. Raise that, or remove this.",
        at: ["optimistic"])
    }
  }
}
