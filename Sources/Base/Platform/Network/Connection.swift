import Primitives

/// A buffered stream on a loop. Writes leave together at the end of the turn. Releasing it closes it.
///
/// It bounds neither buffer: its owner knows the largest message, pauses reading when `unsentCount`
/// grows, and counts `bufferedBytes` against a budget. No callback runs inside a call that the owner makes.
package final class Connection {
  private enum State { case establishing, open, finishing, closed }

  /// One TLS record.
  private static let readSize = 16384
  /// Room for output that an idle connection keeps: enough for a few ordinary messages.
  private static let keptOutput = 2048

  package let stream: any ByteStream

  /// The handshake has finished.
  package var onOpen: () -> Void = {}
  /// Gets all unused input, and returns how much of it it used.
  package var onInput: (Span<UInt8>) -> Int = { _ in 0 }
  /// The peer has finished sending, but may still read. If unset, the connection closes.
  package var onInputEnd: (() -> Void)?
  /// Everything written so far has left.
  package var onDrain: () -> Void = {}
  /// The connection has closed for any reason other than `close()`: nil if nothing went wrong.
  package var onClose: (Failure?) -> Void = { _ in }

  /// Called after the connection has read or written, so that what it holds may have changed.
  package var onActivity: () -> Void = {}

  private let loop: EventLoop
  private let descriptor: Int32
  /// Runs the handshake, if that may have to wait for something other than the socket.
  private var coroutine: Coroutine?
  private var state = State.establishing
  private var input = ByteBuffer()
  private var output = ByteBuffer()
  private var handshakeInterest = Readiness.writable
  private var hasInputEnded = false
  private var isWriteBlocked = false
  private var isServiceDue = false
  private var isInputDue = false
  /// The memory of `input`, which cannot be asked while `onInput` runs.
  private var inputBytes = 0

  package init(
    _ stream: any ByteStream, on loop: EventLoop, establishingIn coroutine: Coroutine? = nil
  ) throws(Failure) {
    self.coroutine = coroutine
    self.stream = stream
    self.loop = loop
    descriptor = stream.socket.number
    try loop.watch(descriptor, for: handshakeInterest) { [unowned self] readiness in
      withExtendedLifetime(self) { handle(readiness) }
    }
  }

  deinit { close() }

  package var isOpen: Bool { state == .open }
  package var unsentCount: Int { output.count }
  package var bufferedBytes: Int { inputBytes + output.footprint }

  /// While set, nothing is read or offered. Clearing it offers the unused input again.
  package var isReadingPaused = false {
    didSet {
      guard isReadingPaused != oldValue else { return }
      isInputDue = !isReadingPaused
      scheduleService()
    }
  }

  package func write(_ bytes: Span<UInt8>) { write { $0.append(bytes) } }

  /// Lets `append` add to the output in place.
  package func write(_ append: (inout ByteBuffer) -> Void) {
    guard state == .open || state == .establishing else { return }
    if output.footprint == 0 { swap(&output, &loop.spareOutput) }
    append(&output)
    scheduleService()
  }

  /// Stops reading, sends what has been written, then closes and calls `onClose`.
  package func finish() {
    guard state != .closed else { return }
    if state == .establishing { output.removeAll() }
    coroutine.take()?.cancel()
    state = .finishing
    scheduleService()
  }

  /// Closes at once, dropping unsent bytes. No callback follows.
  package func close() {
    guard state != .closed else { return }
    coroutine.take()?.cancel()
    if state != .establishing { stream.shutDown() }
    state = .closed
    output = ByteBuffer()
    loop.unwatch(descriptor)
  }

  private var isReading: Bool { state == .open && !isReadingPaused && !hasInputEnded }

  private func scheduleService() {
    guard !isServiceDue else { return }
    isServiceDue = true
    loop.afterEvents { [self] in
      isServiceDue = false
      let hasInput = isInputDue
      isInputDue = false
      if hasInput, state == .open {
        offerInput()
        if stream.holdsInput { receive() }
      }
      if !isWriteBlocked { flush() }
      updateInterest()
    }
  }

  private func handle(_ readiness: Readiness) {
    if state == .establishing, coroutine?.isSuspended != true {
      establish()
    } else if isReading {
      receive()
    } else if !readiness.isDisjoint(with: .broken) {
      end(stream.socket.pendingError.map { Failure("\($0)") })
    }
    if readiness.contains(.writable) { flush() }
    updateInterest()
  }

  private func establish() {
    guard let coroutine else { return noteHandshake(stream.establish()) }
    handshakeInterest = []
    coroutine.run(stream.establish) { [weak self] progress in
      guard let self else { return }
      noteHandshake(progress)
      updateInterest()
    }
  }

  private func noteHandshake(_ progress: StreamProgress) {
    switch progress {
    case .moved:
      coroutine = nil
      state = .open
      onOpen()
      isInputDue = true
      scheduleService()
    case .wantsRead: handshakeInterest = .readable
    case .wantsWrite: handshakeInterest = .writable
    case .ended: end(Failure("the connection closed during the handshake"))
    case .failed(let failure): end(failure)
    }
  }

  /// Gives an empty buffer to the loop, so that idle connections hold none and a busy one allocates
  /// nothing.
  private static func give(_ buffer: inout ByteBuffer, to spare: inout ByteBuffer) {
    guard buffer.footprint > 0 else { return }
    if spare.footprint < buffer.footprint, buffer.footprint <= readSize { swap(&buffer, &spare) }
    buffer.removeAll(keepingUpTo: 0)
  }

  private func receive() {
    if input.footprint == 0 { swap(&input, &loop.spareInput) }
    while isReading {
      switch stream.read(into: &input, limit: Self.readSize) {
      case .moved:
        offerInput()
        // What is still in the socket brings another event, which saves a read that finds nothing.
        if !stream.holdsInput { return }
      case .wantsRead: return
      case .wantsWrite:
        isWriteBlocked = true
        return
      case .ended:
        hasInputEnded = true
        if let onInputEnd { onInputEnd() } else { end(nil) }
      case .failed(let failure): end(failure)
      }
    }
  }

  private func offerInput() {
    if !isReadingPaused { Self.offer(&input, to: onInput) }
  }

  private static func offer(_ input: inout ByteBuffer, to take: (Span<UInt8>) -> Int) {
    guard !input.isEmpty else { return }
    input.removeFirst(take(input.span))
  }

  private func flush() {
    guard state == .open || state == .finishing else { return }
    isWriteBlocked = false
    let hadOutput = !output.isEmpty
    while !output.isEmpty {
      switch stream.write(output.span) {
      case .moved(let count): output.removeFirst(count)
      case .wantsRead, .wantsWrite:
        isWriteBlocked = true
        return
      case .ended: return end(nil)
      case .failed(let failure):
        // The peer's last words, such as answers or a TLS alert, may be waiting to be read.
        receive()
        return end(failure)
      }
    }
    if output.footprint > Self.keptOutput { Self.give(&output, to: &loop.spareOutput) }
    if state == .finishing { end(nil) } else if hadOutput { onDrain() }
  }

  private func updateInterest() {
    guard state != .closed else { return }
    var interest: Readiness = state == .establishing ? handshakeInterest : []
    if isReading { interest.insert(.readable) }
    if isWriteBlocked { interest.insert(.writable) }
    loop.change(descriptor, to: interest)
    if input.isEmpty { Self.give(&input, to: &loop.spareInput) }
    inputBytes = input.footprint
    onActivity()
  }

  private func end(_ failure: Failure?) {
    guard state != .closed else { return }
    close()
    onClose(failure)
  }
}
