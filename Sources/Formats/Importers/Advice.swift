/// What to do about features that several peers have and pinion lacks.
enum Advice {
  static let noEquivalent =
    "pinion has no equivalent for this value. Check that you can do without."
  static let clientSubnet = "pinion never sends a client's subnet upstream."
  static let dns64 = "pinion has no DNS64. Use an upstream that has."
  static let http3 = "for HTTP/3, write an upstream's URL with h3://, or add -h3 to its preset."
  static let password = "no password is copied. Set one with \"pinion password\"."
  static let blockingAddress = "blocked names get 0.0.0.0 and ::, not an address of your choice."
}
