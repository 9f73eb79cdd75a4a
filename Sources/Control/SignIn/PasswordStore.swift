import Platform
import Primitives

/// Checks and sets the dashboard's password. Hashes run off the control loop and one at a time, so
/// that they take the memory of one.
package final class PasswordStore {
  /// A small board needs seconds for a hash, and nobody waits for more than a few.
  private static let queueLimit = 4

  private let folder: StateFolder
  private let loop: EventLoop
  private var cached: (status: FileStatus, hash: PasswordHash)?
  /// The first is running.
  private var queue: [() -> Void] = []

  init(in folder: StateFolder, loop: EventLoop) {
    self.folder = folder
    self.loop = loop
  }

  /// The password in force. It follows the file, so removing that removes the password at once.
  package var current: PasswordHash? {
    guard let status = Files.status(of: PasswordHash.path(in: folder.path)) else { return nil }
    if let cached, cached.status == status { return cached.hash }
    do {
      let hash = try PasswordHash(stateFolder: folder.path)
      cached = (status, hash)
      return hash
    } catch {
      Log.warning(
        "no password signs in: \(error). Set one with \"pinion password\"", limitedBy: "password")
      return nil
    }
  }

  package var hasRoomForGuess: Bool { queue.count < Self.queueLimit }

  /// Checks a guess. The caller has asked `hasRoomForGuess`.
  package func check(
    _ guess: String, against hash: PasswordHash,
    completion: @escaping (Result<Bool, Failure>) -> Void
  ) {
    enqueue({ () throws(Failure) in try hash.matches(guess) }, completion: completion)
  }

  /// Replaces the password, and calls back once it is on disk. After a failure the old one stays.
  package func set(
    _ password: String, completion: @escaping (Result<PasswordHash, Failure>) -> Void
  ) throws(Failure) {
    try PasswordHash.validate(password)
    if let failure = folder.failure { throw failure.within("the password cannot be saved") }
    // Guesses never take the last place, so they cannot keep the owner from changing it.
    guard queue.count <= Self.queueLimit else {
      throw Failure("the password is being changed already. Wait a moment.")
    }
    enqueue(
      { [path = folder.path] () throws(Failure) in
        let hash = try PasswordHash(of: password)
        try hash.write(stateFolder: path)
        return hash
      }, completion: completion)
  }

  private func enqueue<Value: Sendable>(
    _ work: @escaping @Sendable () throws(Failure) -> Value,
    completion: @escaping (Result<Value, Failure>) -> Void
  ) {
    queue.append { [unowned self] in
      loop.offload {
        Result(catching: work)
      } completion: { [self] result in
        queue.removeFirst()
        queue.first?()
        completion(result)
      }
    }
    if queue.count == 1 { queue[0]() }
  }
}
