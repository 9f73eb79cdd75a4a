import Admin
import Configuration
import DNSWire
import PinUpdates
import Platform
import Primitives
import Resolution
import Settings
import Trust
import Upstreams

extension Proxy: ProxyControl {
  package var isReady: Bool { !workers.isEmpty && !isStopping }

  package var upstreamsInForce: [UpstreamSettings] {
    setup.forwarding.upstreams.map(\.settingsInForce)
  }

  package var events: ProxyEvents {
    ProxyEvents(
      reloads: ["ok": reloads.succeeded, "error": reloads.failed],
      pinUpdates: Dictionary(
        uniqueKeysWithValues: PinUpdater.Outcome.allCases.map {
          ($0.rawValue, pins.counts[$0] ?? 0)
        }),
      networkChanges: networkChanges)
  }

  package func askResolvers<Answer: Sendable>(
    _ question: @escaping @Sendable (Resolver) -> Answer, completion: @escaping ([Answer]) -> Void
  ) {
    askWorkers({ question($0.resolver) }, completion: completion)
  }

  package func lookUpName(of address: IPAddress, completion: @escaping (String?) -> Void) {
    let caller = LoopHandle(completion, on: loop)
    workers[0].post { worker in
      worker.resolver.lookUp(Question(Name(reverseOf: address), .ptr), at: worker.loop.now) {
        caller.finish(with: $0?.answers.first { $0.data.type == .ptr }?.data.target?.description)
      }
    }
  }

  package func explain(_ question: Question, from client: ClientIdentity) -> Explanation {
    Explanation(
      question, from: client, under: policy, host: LiveHostState(), at: loop.now)
  }
}
