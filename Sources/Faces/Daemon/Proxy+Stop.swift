import Admin
import Lists
import Platform
import Primitives
import Resolution

extension Proxy {
  /// These leave room for saving within the five seconds that an exit may take.
  private static let queryDrainTimeout = Interval.seconds(3)
  private static let loopDrainTimeout = Interval.milliseconds(3500)

  /// Finishes the queries in flight, saves what is kept, and ends the process.
  func stop() {
    guard !isStopping else { return }
    isStopping = true
    manager.notify("STOPPING=1")
    Log.info("stopping")
    lists.stop()
    let snapshot = stateFolder.map { CacheFile(in: $0, for: settings) }
    var parts: [[UInt8]] = []
    func end() {
      if let snapshot, snapshot.isWanted { snapshot.save(parts) }
      admin.stop()
      ServerProcess.end(status: 0)
    }
    let deadline = Timer(on: loop, action: end)
    deadline.arm(after: Self.loopDrainTimeout)
    let gather = LoopHandle<([UInt8]) -> Void>(
      { [count = workers.count] in
        parts.append($0)
        if parts.count == count { deadline.arm(after: .zero) }
      }, on: loop)
    for handle in workers {
      handle.post { worker in
        worker.drain(within: Self.queryDrainTimeout) {
          let part = snapshot?.isWanted == true ? worker.resolver.cacheEntries(at: Clock.now) : []
          gather.post { $0(part) }
        }
      }
    }
  }
}
