import Primitives

/// A one-shot alarm on a loop, which can be armed again. Releasing it cancels it.
package final class Timer {
  private let loop: EventLoop
  private let entry: TimerHeap.Entry

  package init(on loop: EventLoop, action: @escaping () -> Void) {
    self.loop = loop
    entry = TimerHeap.Entry(action: action)
  }

  deinit { cancel() }

  package var deadline: Instant? { entry.position == nil ? nil : entry.deadline }

  package func arm(at deadline: Instant) { loop.timers.schedule(entry, at: deadline) }
  package func arm(after delay: Interval) { arm(at: loop.now + delay) }
  package func cancel() { loop.timers.remove(entry) }

  /// Arms the timer unless it is due sooner already. For deadlines that move with every query, it
  /// is cheaper to fire early and look again than to move the timer each time.
  package func arm(noLaterThan limit: Instant) {
    if entry.position == nil || limit < entry.deadline { arm(at: limit) }
  }
}

/// A binary heap whose entries know their place, so that cancelling leaves nothing behind.
final class TimerHeap {
  final class Entry {
    let action: () -> Void
    var deadline = Instant(sinceBoot: .zero)
    var position: Int?

    init(action: @escaping () -> Void) { self.action = action }
  }

  private var entries: [Entry] = []

  var earliest: Instant? { entries.first?.deadline }

  func schedule(_ entry: Entry, at deadline: Instant) {
    entry.deadline = deadline
    if entry.position == nil { entries.append(entry) }
    settle(entry, from: entry.position ?? entries.count - 1)
  }

  func remove(_ entry: Entry) {
    guard let position = entry.position else { return }
    entry.position = nil
    let last = entries.removeLast()
    if last !== entry { settle(last, from: position) }
  }

  func fire(dueBy now: Instant) {
    // Bounded, so that a timer which arms itself for now cannot keep the loop from its sockets.
    for _ in entries.indices {
      guard let entry = entries.first, entry.deadline <= now else { return }
      remove(entry)
      entry.action()
    }
  }

  private func settle(_ entry: Entry, from start: Int) {
    var position = start
    func move(to other: Int) {
      entries[position] = entries[other]
      entries[position].position = position
      position = other
    }
    while position > 0, entry.deadline < entries[(position - 1) / 2].deadline {
      move(to: (position - 1) / 2)
    }
    while case var child = position * 2 + 1, child < entries.count {
      if child + 1 < entries.count, entries[child + 1].deadline < entries[child].deadline {
        child += 1
      }
      guard entries[child].deadline < entry.deadline else { break }
      move(to: child)
    }
    entries[position] = entry
    entry.position = position
  }
}

extension EventLoop {
  /// Runs `task` once, at once if there is no delay.
  package func after(_ delay: Interval, _ task: @escaping () -> Void) {
    guard delay > .zero else { return task() }
    var timer: Timer?
    timer = Timer(on: self) {
      timer = nil
      task()
    }
    timer?.arm(after: delay)
  }
}
