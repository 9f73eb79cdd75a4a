/// Durations, counted in the buckets that the metrics report.
public struct Histogram: Sendable {
  /// The buckets' upper bounds in microseconds: from a cache hit to the default timeout and beyond.
  @usableFromInline static let limits: InlineArray<13, Int> = [
    500, 1000, 2500, 5000, 10000, 25000, 50000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    5_000_000,
  ]

  @usableFromInline var counts = InlineArray<14, Int>(repeating: 0)
  /// In seconds.
  public var sum = 0.0

  public init() {}

  public var count: Int { counts.indices.reduce(0) { $0 + counts[$1] } }
  public var mean: Interval? {
    count == 0 ? nil : Interval(nanoseconds: Int(sum / Double(count) * 1e9))
  }

  /// Each bound with the number of observations up to it, as Prometheus wants them.
  public var buckets: [(limit: Interval, count: Int)] {
    var total = 0
    return Self.limits.indices.map { index in
      total += counts[index]
      return (.microseconds(Self.limits[index]), total)
    }
  }

  @inlinable public mutating func observe(_ duration: Interval) {
    var index = 0
    while index < Self.limits.count, duration.nanoseconds > Self.limits[index] &* 1000 {
      index &+= 1
    }
    counts[index] &+= 1
    sum += duration.inSeconds
  }

  public mutating func add(_ other: Histogram) {
    for index in counts.indices { counts[index] += other.counts[index] }
    sum += other.sum
  }
}
