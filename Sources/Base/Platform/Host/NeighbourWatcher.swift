import CPinion
import Glibc
import Primitives

/// Keeps a `NeighbourTable` up to date from the kernel's events.
package final class NeighbourWatcher {
  /// Events that one turn of the loop takes, so that a flood of them starves nothing else.
  private static let batchLimit = 1024

  package private(set) var table: NeighbourTable
  /// Runs once for a batch of events, and only if a MAC address has come, changed or gone.
  package var onChange: () -> Void = {}

  private let loop: EventLoop
  private let socket: Descriptor
  private var buffer = ByteBuffer()
  private lazy var retry = Timer(on: loop) { [unowned self] in readAgain() }

  package init(on loop: EventLoop) throws(Failure) {
    self.loop = loop
    do {
      // The socket comes first, so that no change falls between the two.
      socket = try Netlink.open(groups: RTMGRP_NEIGH)
      table = try NeighbourTable(reading: ())
    } catch { throw error.failure(to: "watch the neighbour table") }
    try loop.watch(socket.number, for: .readable) { [unowned self] _ in receive() }
  }

  deinit { loop.unwatch(socket.number) }

  private func receive() {
    var hasChanged = false
    for _ in 0..<Self.batchLimit {
      buffer.removeAll()
      do { _ = try socket.read(into: &buffer, limit: 8192) } catch {
        if error.code == ENOBUFS { return readAgain() }
        break
      }
      Netlink.forEachRow(in: buffer.span) { (kind, row: Netlink.Row<ndmsg>) in
        guard kind == RTM_NEWNEIGH || kind == RTM_DELNEIGH else { return }
        if table.update(row, isDeleted: kind == RTM_DELNEIGH) { hasChanged = true }
      }
    }
    if hasChanged { onChange() }
  }

  /// Starts afresh after the kernel has dropped events. Those still queued are older than the lost
  /// ones, so they must not be applied to the new table.
  private func readAgain() {
    socket.discardInput(messages: 1 << 16)
    do { table = try NeighbourTable(reading: ()) } catch { retry.arm(after: .seconds(1)) }
    onChange()
  }
}
