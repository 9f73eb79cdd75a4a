import Primitives

/// Writes Prometheus's text format.
struct Exposition {
  enum Kind: String { case counter, gauge, histogram }

  typealias Labels = [(name: String, value: String)]

  private(set) var text = ""

  mutating func add(
    _ name: String, _ kind: Kind, _ help: String, _ value: some CustomStringConvertible
  ) {
    begin(name, kind, help)
    sample(name, [], value)
  }

  /// One sample for each value of `label`.
  mutating func add(
    _ name: String, _ kind: Kind, _ help: String, by label: String, _ values: [(String, Int)]
  ) {
    add(name, kind, help, samples: values.map { ([(label, $0)], $1) })
  }

  mutating func add(_ name: String, _ kind: Kind, _ help: String, samples: [(Labels, Int)]) {
    begin(name, kind, help)
    for (labels, value) in samples { sample(name, labels, value) }
  }

  mutating func add(_ name: String, _ help: String, histograms: [(Labels, Histogram)]) {
    begin(name, .histogram, help)
    for (labels, histogram) in histograms {
      for (limit, count) in histogram.buckets {
        sample(name + "_bucket", labels + [("le", "\(limit.inSeconds)")], count)
      }
      sample(name + "_bucket", labels + [("le", "+Inf")], histogram.count)
      sample(name + "_sum", labels, histogram.sum)
      sample(name + "_count", labels, histogram.count)
    }
  }

  private mutating func begin(_ name: String, _ kind: Kind, _ help: String) {
    text += "# HELP \(name) \(help)\n# TYPE \(name) \(kind.rawValue)\n"
  }

  private mutating func sample(
    _ name: String, _ labels: Labels, _ value: some CustomStringConvertible
  ) {
    let pairs = labels.map { "\($0.name)=\"\(Self.escaped($0.value))\"" }.joined(separator: ",")
    text += pairs.isEmpty ? "\(name) \(value)\n" : "\(name){\(pairs)} \(value)\n"
  }

  private static func escaped(_ value: String) -> String {
    value.unicodeScalars.map { $0 == "\n" ? "\\n" : $0 == "\"" || $0 == "\\" ? "\\\($0)" : "\($0)" }
      .joined()
  }
}
