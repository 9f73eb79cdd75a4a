import DNSWire
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import Upstreams

/// What one device may see of its own blocks and do about them, as things stand now.
package struct SelfService {
  package typealias Completion = (Result<Outcome, SelfServiceRefusal>) -> Void

  package enum Outcome {
    case allowed(ManualRule)
    case asked
  }

  static let duration = Interval.hours(1)
  static let rulesPerDevice = 20
  /// Half of the state's limit, which leaves room to grant requests.
  static let ruleLimit = State.selfServiceRuleLimit / 2

  package let device: Device
  package let mode: SelfServiceMode

  private let address: IPAddress
  private let controller: Controller
  private let check: SelfServiceCheck

  /// Fails where self-service is off for the device at that address.
  package init?(for address: IPAddress, controller: Controller) {
    guard controller.state.settings.offersSelfService,
      controller.configuration.policy.access.allows(address, over: .udp, as: nil)
    else { return nil }
    controller.neighbourhood.catchUp()
    let client = ClientIdentity(address: address)
    self.address = address
    self.controller = controller
    check = controller.selfServiceCheck
    device = controller.configuration.devices.device(of: client)
    mode = check.mode(for: client)
    if mode == .off { return nil }
  }

  package var rules: [ManualRule] {
    controller.state.rules(at: Clock.now).filter { $0.isSelfService && $0.device == device.id }
  }

  package var requests: [AllowRequest] {
    controller.requests.waiting.filter { $0.device == device.id }
  }

  /// Newest first, with every query that has been answered by now.
  package func blocks(completion: @escaping (Result<[RecentBlock], Failure>) -> Void) {
    controller.loops.askResolvers({ $0.flushQueryLog() }) { _ in
      controller.queryLog.recentBlocks(of: device.id, on: controller.loop, completion: completion)
    }
  }

  /// Why a block cannot be lifted, as far as that is known without asking an upstream.
  package func refusal(of block: RecentBlock) -> SelfServiceRefusal? {
    guard mode(for: block) != .off else { return .off }
    let obstacle = check.obstacle(
      to: block.question, from: client(of: block), cause: block.cause, subject: block.subject?.name)
    return obstacle.map { .obstacle($0) }
  }

  /// Allows one of the device's blocked names for an hour, or files a request for it.
  package func allow(_ name: Name, completion: @escaping Completion) {
    blocks { result in
      switch result {
      case .failure(let failure): completion(.failure(.failure(failure)))
      case .success(let blocks):
        guard let block = blocks.first(where: { $0.name.name == name }) else {
          return completion(.failure(.notBlocked))
        }
        if let refusal = refusal(of: block) { return completion(.failure(refusal)) }
        rehearse(block, completion: completion)
      }
    }
  }

  /// Takes the question the whole way as if it were allowed, since the answer may hold a CNAME or an
  /// address that would keep it blocked.
  private func rehearse(_ block: RecentBlock, completion: @escaping Completion) {
    let client = client(of: block)
    controller.loops.explain(block.question, from: client, assumingSelfService: true) { trial in
      let obstacle = check.obstacle(
        to: block.question, from: client, cause: trial.cause, subject: trial.subject)
      do throws(SelfServiceRefusal) {
        if let obstacle { throw .obstacle(obstacle) }
        if mode(for: block) == .allow {
          try addRule(for: block.name, completion: completion)
        } else {
          try addRequest(for: block.name, completion: completion)
        }
      } catch { completion(.failure(error)) }
    }
  }

  /// A rule that is in force is not renewed, so that repeated taps write nothing.
  private func addRule(for name: CompactName, completion: @escaping Completion)
    throws(SelfServiceRefusal)
  {
    if let existing = rules.last(where: { $0.target == .domain(name) }) {
      return completion(.success(.allowed(existing)))
    }
    let end = Clock.now + Self.duration
    // A request that was granted for longer does not use up the device's share.
    let brief = controller.state.rules(at: Clock.now).filter {
      $0.isSelfService && $0.expires ?? .distantFuture <= end
    }
    guard brief.count < Self.ruleLimit,
      brief.count(where: { $0.device == device.id }) < Self.rulesPerDevice
    else { throw .tooManyRules }
    let rule = ManualRule(selfServiceFor: name, device: device.id, expires: end)
    do throws(Failure) {
      try controller.apply(.addRule(rule)) { _ in completion(.success(.allowed(rule))) }
    } catch { throw .failure(error) }
  }

  private func addRequest(for name: CompactName, completion: @escaping Completion)
    throws(SelfServiceRefusal)
  {
    let request = AllowRequest(
      id: String(UInt64.random(in: 0 ... .max), radix: 16), name: name, device: device.id,
      deviceName: device.name, time: Clock.wall)
    try controller.requests.add(request) { completion(.success(.asked)) }
  }

  /// The name that a client gives over DoT or DoH may put it in a stricter group than its address does.
  private func mode(for block: RecentBlock) -> SelfServiceMode {
    guard block.tag != nil else { return mode }
    return .strictest(of: [mode, check.mode(for: client(of: block))]) ?? .off
  }

  private func client(of block: RecentBlock) -> ClientIdentity {
    ClientIdentity(address: address, device: block.tag)
  }
}

extension Controller {
  package var selfServiceCheck: SelfServiceCheck {
    SelfServiceCheck(
      configuration.policy, devices: configuration.devices, host: LiveHostState(), at: Clock.now)
  }
}

extension RecentBlock {
  fileprivate var question: Question { Question(name.name, type) }
}
