import Forwarding
import Primitives
import Resolution
import Testing

@Suite struct RouteTests {
  let script = Script()

  @Test func aPortalsAnswersAreNotCachedAndItEndsByItself() {
    script.openPortal(for: .seconds(5), routes: [".": [script.first]])
    for _ in 0..<2 {
      script.ask("a.net")
      script.answer(script.router)
    }
    script.wait(milliseconds: 5000)
    script.ask("a.net")
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.2 1", "192.0.2.2 1", "192.0.2.1 300"])
  }

  @Test func anAnswerIsServedOnlyOnItsOwnRouteAndOutlastsAPortal() {
    script.warm("a.net")
    script.openPortal(for: .seconds(5), routes: [".": [script.first]])
    script.ask("a.net")
    script.fail(script.router, .upstream)
    script.wait(milliseconds: 5000)
    script.ask("a.net")
    #expect(script.heard() == ["SERVFAIL error 23", "192.0.2.1 295"])
  }

  @Test func aPortalTakesPrivateZonesButNoMatchedOrReservedName() {
    script.openPortal(for: .seconds(5), routes: [".": [script.first], "corp.net": [script.second]])
    for name in ["login.lan", "wiki.corp.net", "hidden.onion"] { script.ask(name) }
    #expect(script.router.names == ["login.lan"] && script.second.names == ["wiki.corp.net"])
    #expect(script.heard() == ["NXDOMAIN"])
  }

  @Test func aQueryWhoseRouteGoesIsAnsweredAsANewOneWouldBe() {
    script.adopt(routes: [".": [script.first], "lan": [script.second]])
    script.ask("nas.lan")
    script.ask("a.net")
    script.adopt(routes: ["corp.net": [script.first]])
    #expect(script.heard() == ["NXDOMAIN", "REFUSED error 20"])
    #expect(!script.resolver.hasWaitingClients)
  }

  @Test func aQueryIsAskedOfTheNewServersOfItsRoute() {
    script.ask("a.net")
    script.adopt(routes: [".": [script.second]])
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"])
  }

  @Test func aQueryIsNotAskedAgainWhileItsRouteStaysTheSame() {
    script.ask("a.net")
    script.adopt(routes: [".": [script.first], "corp.net": [script.second]])
    script.answer(script.first)
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 300", "192.0.2.1 300"])
    #expect(script.first.names == ["a.net"] && script.second.names.isEmpty)
  }
}
