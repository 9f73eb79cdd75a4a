import Primitives
import Synchronization

/// The process's log, on standard error. Any thread may write to it.
///
/// At `info` and above, a message holds no query name, client address or secret.
package enum Log {
  private struct State {
    var level = LogLevel.info
    var format = LogFormat.text
    var repeats: [String: (quietUntil: Instant, count: Int)] = [:]
    /// The lines that wait for the writer, once that has started.
    var queue: [String]?
    var dropped = 0
    var isWriting = false
  }

  /// Lines that may wait for a slow reader, and the longest of them.
  private static let queueLimit = 1000
  private static let lineLimit = 4096
  private static let repeatInterval = Interval.seconds(30)

  private static let state = Mutex(State())
  private static let hasLines = Semaphore()

  package static func configure(level: LogLevel, format: LogFormat) {
    state.withLock {
      $0.level = level
      $0.format = format
    }
  }

  package static func debug(_ message: @autoclosure () -> String) { write(.debug, message, nil) }

  package static func info(_ message: @autoclosure () -> String, limitedBy key: String? = nil) {
    write(.info, message, key)
  }

  /// Messages with the same `key` appear once in 30 seconds. Give one to anything that the network
  /// can cause, and take it from a bounded set.
  package static func warning(_ message: @autoclosure () -> String, limitedBy key: String? = nil) {
    write(.warning, message, key)
  }

  package static func error(_ message: @autoclosure () -> String, limitedBy key: String? = nil) {
    write(.error, message, key)
  }

  /// From now on a thread of its own writes the lines, so that a full pipe cannot stop DNS.
  package static func writeInBackground() throws(Failure) {
    try Thread.detach(name: "pinion-log") {
      while true {
        hasLines.wait()
        writeQueue()
      }
    }
    state.withLock { $0.queue = [] }
  }

  /// Waits a moment for queued lines to leave, before the process ends.
  package static func drain() {
    for _ in 0..<250 where state.withLock({ $0.isWriting || $0.queue?.isEmpty == false }) {
      Clock.sleep(.milliseconds(1))
    }
  }

  private static func write(_ level: LogLevel, _ message: () -> String, _ key: String?) {
    guard let (format, repeats) = state.withLock({ admit(level, key, &$0) }) else { return }
    let suffix = repeats > 0 ? " (and \(repeats) more like it)" : ""
    let line = render(level, String(message().prefix(lineLimit)) + suffix, as: format)
    let isQueued = state.withLock { state in
      guard let count = state.queue?.count else { return false }
      if count < queueLimit { state.queue?.append(line) } else { state.dropped += 1 }
      if count == 0 { hasLines.signal() }
      return true
    }
    if !isQueued { Terminal.printError(line) }
  }

  private static func admit(_ level: LogLevel, _ key: String?, _ state: inout State) -> (
    LogFormat, Int
  )? {
    guard level >= state.level else { return nil }
    guard let key else { return (state.format, 0) }
    let now = Clock.now
    let earlier = state.repeats[key] ?? (now, 0)
    guard now >= earlier.quietUntil else {
      state.repeats[key]?.count += 1
      return nil
    }
    state.repeats[key] = (now + repeatInterval, 0)
    return (state.format, earlier.count)
  }

  private static func writeQueue() {
    let (lines, dropped, format) = state.withLock {
      $0.isWriting = true
      return (exchange(&$0.queue, with: []) ?? [], exchange(&$0.dropped, with: 0), $0.format)
    }
    for line in lines { Terminal.printError(line) }
    if dropped > 0 {
      let notice = "\(dropped) log lines were dropped, because standard error was read too slowly"
      Terminal.printError(render(.warning, notice, as: format))
    }
    state.withLock { $0.isWriting = false }
  }

  private static func render(_ level: LogLevel, _ message: String, as format: LogFormat) -> String {
    switch format {
    case .text: "\(Clock.wall) \(level.rawValue): \(message.printable)"
    case .json: (["time": Clock.wall, "level": level.rawValue, "message": message] as JSON).text
    }
  }
}
