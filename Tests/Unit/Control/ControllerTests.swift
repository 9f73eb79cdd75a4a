import Configuration
import DNSWire
import Platform
import Primitives
import Resolution
import Settings
import Testing

@testable import Control

@Suite struct ControllerTests {
  /// Loops that take a configuration up only when the test says so.
  private final class HeldLoops: QueryLoops {
    var held: [(configuration: LoopConfiguration, acknowledge: () -> Void)] = []

    func publish(_ configuration: LoopConfiguration, completion: @escaping () -> Void) {
      held.append((configuration, completion))
    }

    func askResolvers<Answer: Sendable>(
      _ question: @escaping @Sendable (Resolver) -> Answer, completion: @escaping ([Answer]) -> Void
    ) { completion([]) }

    func ping(completion: @escaping () -> Void) { completion() }
    func lookUp(_ question: Question, completion: @escaping (Message?) -> Void) { completion(nil) }
    func explain(
      _ question: Question, from client: ClientIdentity, assumingSelfService: Bool,
      completion: @escaping (Explanation) -> Void
    ) {}
    func resetConnections(isEverywhere: Bool) {}
  }

  private let loops = HeldLoops()

  private func makeController(on loop: EventLoop, stateFolder: String?) throws -> Controller {
    var settings = Settings()
    settings.admin.listen = []
    // Not even root can make a folder there.
    settings.stateFolder = stateFolder ?? "/dev/null/state"
    return try Controller(
      LoadedSettings(EditedSettings(file: settings)),
      stateFolder: StateFolder(at: settings.stateFolder),
      network: NetworkState(), loops: loops, on: loop
    ) { _ in [] }
  }

  @Test func aChangeIsPublishedOnceAndCompletesWhenTheLoopsHaveIt() throws {
    let controller = try makeController(on: EventLoop(), stateFolder: nil)
    var isComplete = false
    try controller.apply(.pause(Pause(until: Clock.now + .minutes(1)))) { _ in isComplete = true }
    #expect(throws: Failure.self) { try controller.apply(.openPortal([], .days(1))) { _ in } }
    try #require(loops.held.count == 1 && !isComplete)
    loops.held.removeFirst().acknowledge()
    #expect(isComplete)
  }

  @Test(arguments: [true, false]) func aRuleCompletesOnceSavedOrWithTheReason(hasFolder: Bool)
    throws
  {
    let folder = "/tmp/pinion-control-\(UInt64.random(in: 0 ... .max))"
    try Files.makeFolder(folder)
    defer { for path in [folder + "/rules.json", folder] { Files.remove(path) } }
    let loop = try EventLoop()
    let controller = try makeController(on: loop, stateFolder: hasFolder ? folder : nil)
    let rules = ["a.net", "b.net", "c.net"].compactMap { Name($0) }.map { ManualRule(.block, $0) }
    var outcomes: [String?] = []
    for rule in rules {
      try controller.apply(.addRule(rule)) {
        outcomes.append($0?.message)
        if outcomes.count == rules.count { loop.stop() }
      }
    }
    for publication in exchange(&loops.held, with: []) { publication.acknowledge() }
    loop.run()
    let reason = "cannot make the folder /dev/null: file exists"
    #expect(outcomes == Array(repeating: hasFolder ? nil : reason, count: 3))
    #expect(try RuleFile.read(stateFolder: folder) == (hasFolder ? rules : []))
    #expect(controller.state.rules == rules)
  }
}
