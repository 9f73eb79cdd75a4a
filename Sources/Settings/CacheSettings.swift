import DNSWire
import Primitives

package struct CacheSettings: Equatable, Validatable, Sendable {
  /// In bytes, bookkeeping included.
  package var size = 8 << 20
  package var minimumTTL = Interval.zero
  package var maximumTTL = Interval.hours(24)
  package var maximumNegativeTTL = Interval.hours(1)
  /// How long after it expires an answer may still bridge an outage.
  package var serveStale = Interval.hours(24)
  package var prefetch = true
  package var persist = true

  package init() {}

  package var bounds: TTLBounds {
    TTLBounds(
      minimum: minimumTTL.asTTL, maximum: maximumTTL.asTTL,
      negativeMaximum: maximumNegativeTTL.asTTL)
  }

  package func validate() throws(InvalidSetting) {
    guard minimumTTL <= maximumTTL else {
      throw InvalidSetting(
        "\(minimumTTL) is above max_ttl (\(maximumTTL)). Lower it.", at: ["min_ttl"])
    }
  }
}
