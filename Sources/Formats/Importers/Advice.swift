/// What to do about features that several peers have and pinion lacks.
enum Advice {
  static let noEquivalent =
    "pinion has no equivalent for this value. Check that you can do without."
  static let clientSubnet = "pinion never sends a client's subnet upstream."
  static let dns64 = "pinion has no DNS64. Use an upstream that has."
  static let http3 = "pinion does not speak HTTP/3, and asks over HTTP/2."
  static let password = "no password is copied. Set one with \"pinion password\"."
  static let blockingAddress = "blocked names get 0.0.0.0 and ::, not an address of your choice."
}
