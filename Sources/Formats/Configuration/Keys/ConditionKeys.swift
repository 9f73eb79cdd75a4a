import Primitives
import Settings

extension KeyTable {
  var conditionKeys: [Key<UpstreamSettings>] {
    [
      Key("when", \.when, conditions.optional, "The network or clients that it is for"),
      Key(
        "otherwise", \.otherwise, Format<Otherwise>.choice().optional,
        "What its names get while it is not in force"),
    ]
  }

  /// A key with nothing after it is an error here, since a lost condition would let names out.
  private var conditions: Format<RouteConditions> {
    var interface = Format<String>.scalar("an interface's name or a pattern, such as \"tun*\"") {
      let isPlain = $0.utf8.allSatisfy { $0 > 0x20 && $0 < 0x7F && !",/".utf8.contains($0) }
      return isPlain && (1...64).contains($0.utf8.count) ? $0 : nil
    }
    var gateway = Format<RouteConditions.Gateway>.scalar(
      "an IP address or a MAC address, such as \"aa:bb:cc:dd:ee:01\""
    ) { RouteConditions.Gateway($0) }
    var group = Format<String>.label
    interface.readsNull = true
    gateway.readsNull = true
    group.readsNull = true
    let keys: [Key<RouteConditions>] = [
      Key("interface", \.interface, interface.optional, "An interface that is up; * is a wildcard"),
      Key("gateway", \.gateway, gateway.optional, "The default gateway's address or MAC"),
      Key("group", \.group, group.optional, "A group that the client is in"),
    ]
    var format = Format<RouteConditions>.mapping(RouteConditions(), keys)
    format.readsNull = true
    return format.then { conditions, node throws(Failure) in
      guard conditions != RouteConditions() else {
        throw node.failure("there is no condition. Give interface, gateway or group.")
      }
    }
  }
}
