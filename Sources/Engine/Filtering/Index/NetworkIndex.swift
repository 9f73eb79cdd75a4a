import Primitives

/// Finds the address rules that have modifiers, and so are not in a name index.
struct NetworkIndex: Sendable {
  private var rules: [IPNetwork: [Int]] = [:]
  private var prefixLengths = PrefixLengths()

  init(_ patterns: some Collection<PatternRule>) {
    for (number, rule) in patterns.enumerated() where !rule.isBadFilter {
      guard let network = rule.network else { continue }
      rules[network, default: []].append(number)
      prefixLengths.insert(network.prefixLength, isVersion4: network.address.isVersion4)
    }
  }

  var isEmpty: Bool { rules.isEmpty }

  /// Gives the number of each rule whose network holds `address`.
  func forEachRule(around address: IPAddress, _ body: (Int) -> Void) {
    prefixLengths.forEachNetwork(around: address) { network in
      guard let numbers = rules[network] else { return }
      for number in numbers { body(number) }
    }
  }
}
