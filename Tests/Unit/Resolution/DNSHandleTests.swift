import DNSWire
import Forwarding
import Primitives
import Resolution
import Testing

@Suite struct DNSHandleTests {
  /// Holds each response back until it has fetched the root's servers too, as a validator fetches keys.
  private final class TwoStepHandle: DNSHandle {
    private let inner: any DNSHandle

    init(_ inner: any DNSHandle) { self.inner = inner }

    func isDown(route: Route.ID) -> Bool { inner.isDown(route: route) }

    func ask(
      _ question: @_addressable Question, options: QueryOptions, route: Route.ID,
      priority: Priority, at now: Instant,
      completion: @escaping (Response) -> Void
    ) throws(UpstreamError) {
      try inner.ask(question, options: options, route: route, priority: priority, at: now) {
        [inner] first in
        do throws(UpstreamError) {
          try inner.ask(
            Question(.root, .ns), options: [], route: route, priority: priority, at: first.time
          ) { second in
            var response = first
            response.time = second.time
            completion(response)
          }
        } catch {
          var response = first
          response.result = .failure(error)
          completion(response)
        }
      }
    }
  }

  @Test func aWrapperAsksAgainFromItsCallbackOnceForAllClients() {
    let script = Script(wrap: TwoStepHandle.init)
    script.ask("a.net")
    script.ask("a.net")
    script.answer(script.first)
    #expect(script.heard().isEmpty)
    script.answer(script.first)
    script.ask("a.net")
    #expect(script.heard() == Array(repeating: "192.0.2.1 300", count: 3))
    #expect(script.first.names == ["a.net", "."])
  }

  @Test func aCallbackAsksAgainAfterAFailureOfManyQueries() {
    let script = Script(wrap: TwoStepHandle.init)
    for name in ["a.net", "b.net", "c.net"] { script.ask(name) }
    script.fail(script.first, .upstream)
    script.answer(script.first)
    #expect(script.heard() == Array(repeating: "SERVFAIL error 23", count: 3))
  }

  @Test func staleDataIsDueByTheClientsWaitHoweverManyQuestionsThatTook() {
    let script = Script(wrap: TwoStepHandle.init)
    script.ask("a.net")
    for _ in 0..<2 { script.answer(script.first, ttl: 10) }
    script.wait(milliseconds: 11_000)
    script.ask("a.net")
    script.wait(milliseconds: 900)
    script.answer(script.first)
    script.wait(milliseconds: 910)
    #expect(script.heard() == ["192.0.2.1 10", "192.0.2.1 30 error 3"])
  }

  @Test func aPortalThatOpensBetweenTheStepsLeavesAMatchedNameOnItsRoute() {
    let script = Script(wrap: TwoStepHandle.init)
    let routes: KeyValuePairs = [".": [script.first], "corp.net": [script.second]]
    script.adopt(routes: routes)
    script.ask("a.corp.net")
    script.openPortal(for: .seconds(5), routes: routes)
    script.answer(script.second)
    script.adopt(routes: routes)
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"] && script.second.names == ["a.corp.net", "."])
    #expect(script.first.names.isEmpty && script.router.names.isEmpty)
  }

  @Test func anAnswerOfAPortalThatClosesBetweenTheStepsIsNeitherServedNorCached() {
    let script = Script(wrap: TwoStepHandle.init)
    script.openPortal(for: .seconds(5), routes: [".": [script.first]])
    script.ask("a.net")
    script.answer(script.router)
    script.adopt(routes: [".": [script.first]])
    for _ in 0..<2 { script.answer(script.first) }
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 300", "192.0.2.1 300"])
    #expect(script.first.names == ["a.net", "."])
  }

  @Test func aLookUpMayStartAnotherFromItsCompletion() throws {
    let script = Script()
    let local = Question(try #require(Name("localhost")), .a)
    let remote = Question(try #require(Name("a.net")), .a)
    var found: [String] = []
    script.resolver.lookUp(local, at: script.now) { first in
      script.resolver.lookUp(remote, at: script.now) { second in
        found = [first, second].flatMap { $0?.answers ?? [] }.map(\.data.description)
      }
    }
    script.wait(milliseconds: 0)
    script.answer(script.first)
    script.wait(milliseconds: 0)
    #expect(found == ["127.0.0.1", "192.0.2.1"] && script.resolver.metrics[.forwarded] == 0)
  }
}
