import Control
import DNSWire
import Platform
import Primitives
import Resolution
import Synchronization
import Upstreams

/// The query loops' threads, as the control loop reaches them.
final class Workers: QueryLoops {
  /// Resolves the hosts of lists and pin bundles through the first loop, from any thread.
  final class HostLookup: Sendable {
    fileprivate let worker = Mutex<LoopHandle<Worker>?>(nil)

    /// Blocks, so never call it on a loop.
    func addresses(of host: String) -> [IPAddress] {
      worker.withLock { $0 }?.wait(timeout: .seconds(60)) { worker, completion in
        worker.upstreams.findAddresses(of: host) { completion($0.addresses) }
      } ?? []
    }
  }

  let hostLookup = HostLookup()
  private let loop: EventLoop
  private(set) var handles: [LoopHandle<Worker>] = []

  init(controlledFrom loop: EventLoop) { self.loop = loop }

  func add(_ worker: LoopHandle<Worker>) {
    if handles.isEmpty { hostLookup.worker.withLock { $0 = worker } }
    handles.append(worker)
  }

  func publish(_ configuration: LoopConfiguration, completion: @escaping () -> Void) {
    ask({ $0.adopt(configuration) }, completion: { _ in completion() })
  }

  func askResolvers<Answer: Sendable>(
    _ question: @escaping @Sendable (Resolver) -> Answer, completion: @escaping ([Answer]) -> Void
  ) {
    ask({ question($0.resolver) }, completion: completion)
  }

  func ping(completion: @escaping () -> Void) { ask({ _ in }, completion: { _ in completion() }) }

  func lookUp(_ question: Question, completion: @escaping (Message?) -> Void) {
    let caller = LoopHandle(completion, on: loop)
    handles[0].post { worker in
      worker.resolver.lookUp(question, at: worker.loop.now) { caller.finish(with: $0) }
    }
  }

  func explain(
    _ question: Question, from client: ClientIdentity, assumingSelfService: Bool,
    completion: @escaping (Explanation) -> Void
  ) {
    let caller = LoopHandle(completion, on: loop)
    handles[0].post { worker in
      worker.resolver.explain(
        question, from: client, assumingSelfService: assumingSelfService, at: worker.loop.now
      ) {
        caller.finish(with: $0)
      }
    }
  }

  func resetConnections(isEverywhere: Bool) {
    for worker in handles {
      worker.post { $0.upstreams.resetConnections(isEverywhere: isEverywhere) }
    }
  }

  /// Runs `question` on every loop, and gathers the answers.
  private func ask<Answer: Sendable>(
    _ question: @escaping @Sendable (Worker) -> Answer, completion: @escaping ([Answer]) -> Void
  ) {
    var answers: [Answer] = []
    for worker in handles {
      worker.ask(from: loop, question) { [count = handles.count] in
        answers.append($0)
        if answers.count == count { completion(answers) }
      }
    }
  }
}
