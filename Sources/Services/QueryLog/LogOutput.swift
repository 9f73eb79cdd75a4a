import Platform
import Primitives
import Settings
import Synchronization

/// Writes entries to `query_log.output`, one JSON object a line.
///
/// The log's thread makes the lines, and a thread of this object's waits in `write`. Non-blocking
/// writes would not do: a file has none, and standard output shares that mode with other processes.
final class LogOutput: Sendable {
  /// Whole lines, for one write.
  private struct Chunk {
    var bytes: [UInt8] = []
    var lineCount = 0
  }

  private struct Shared {
    var queue: [Chunk] = []
    var maximumSize = Int.max
    var health = QueryLog.Health()
    var isClosed = false
  }

  /// Chunks that may wait for a slow reader: 1 MiB, or about 3,000 entries.
  private static let queueLimit = 256

  let destination: QueryLogSettings.Output
  private let shared = Mutex(Shared())
  private let work = Semaphore()
  private let finished = Semaphore()
  private let onHealthChange: @Sendable () -> Void

  init(_ destination: QueryLogSettings.Output, onHealthChange: @escaping @Sendable () -> Void) {
    self.destination = destination
    self.onHealthChange = onHealthChange
    do { try Thread.detach(name: "pinion-output") { [self] in run() } } catch {
      report(error.message, dropped: 0)
    }
  }

  var health: QueryLog.Health { shared.withLock { $0.health } }

  func write(_ entries: [LogEntry], maximumSize: Int) {
    shared.withLock { $0.maximumSize = maximumSize }
    var chunk = Chunk()
    var unqueued = entries.count
    for entry in entries {
      let line = entry.json().text.utf8
      if chunk.lineCount > 0, chunk.bytes.count + line.count >= File.atomicWriteLimit {
        guard enqueue(chunk) else { return reportOverflow(dropped: unqueued) }
        unqueued -= chunk.lineCount
        chunk = Chunk()
      }
      chunk.bytes += line
      chunk.bytes.append(UInt8(ascii: "\n"))
      chunk.lineCount += 1
    }
    if chunk.lineCount > 0, !enqueue(chunk) { reportOverflow(dropped: unqueued) }
  }

  /// Gives the waiting lines a moment to leave, and drops those that do not.
  func close() {
    shared.withLock { $0.isClosed = true }
    work.signal()
    _ = finished.wait(timeout: .milliseconds(500))
    shared.withLock { shared in
      for chunk in shared.queue { shared.health.dropped += chunk.lineCount }
      shared.queue = []
    }
  }

  private func enqueue(_ chunk: Chunk) -> Bool {
    shared.withLock { shared in
      guard shared.queue.count < Self.queueLimit else { return false }
      shared.queue.append(chunk)
      work.signal()
      return true
    }
  }

  private func run() {
    var file = OutputFile(destination)
    // A path that cannot be written should show before the first query.
    do { try file.open() } catch { report(error, dropped: 0) }
    repeat {
      work.wait()
      writeQueue(to: &file)
    } while !shared.withLock({ $0.isClosed && $0.queue.isEmpty })
    finished.signal()
  }

  private func writeQueue(to file: inout OutputFile) {
    var isWritten = false
    while let chunk = shared.withLock({ $0.queue.isEmpty ? nil : $0.queue.removeFirst() }) {
      do {
        try file.append(chunk.bytes, maximumSize: shared.withLock { $0.maximumSize })
        isWritten = true
      } catch {
        report(error, dropped: chunk.lineCount)
        isWritten = false
      }
    }
    guard isWritten, shared.withLock({ $0.health.error.take() }) != nil else { return }
    Log.info("query_log.output is being written again", limitedBy: "query log output recovery")
    onHealthChange()
  }

  private func reportOverflow(dropped: Int) {
    report("query_log.output is too slow. Check its disk, or what reads it", dropped: dropped)
  }

  private func report(_ failure: Failure, dropped: Int) {
    report("\(failure.message). Check query_log.output", dropped: dropped)
  }

  private func report(_ problem: String, dropped: Int) {
    shared.withLock {
      $0.health.dropped += dropped
      $0.health.error = problem
    }
    Log.warning("query log: \(problem). DNS is not affected.", limitedBy: "query log output")
    onHealthChange()
  }
}
