import Platform
import Primitives

extension Array where Element: Sendable {
  /// For work that mostly waits: each element gets a thread, or this one if none can be had.
  func mapInParallel<Value: Sendable>(
    _ work: @escaping @Sendable (Element) throws(Failure) -> Value
  )
    throws(Failure) -> [Value]
  {
    let outcomes = map { element in
      let promise = Promise<Result<Value, Failure>>()
      let task: @Sendable () -> Void = {
        promise.fulfil(Result { () throws(Failure) in try work(element) })
      }
      do { try Thread.detach(name: "pinion-doctor", task) } catch { task() }
      return promise
    }.compactMap { $0.wait(timeout: .longest) }
    return try outcomes.map { outcome throws(Failure) in try outcome.get() }
  }
}
