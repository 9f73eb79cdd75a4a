import Platform
import Primitives
import Resolution

/// This host's clock and neighbours.
package final class LiveHostState: HostState {
  private var neighbours = NeighbourTable()

  package init() {}

  package var wallTime: Timestamp { Clock.wall }
  package var minuteOfWeek: Int { Clock.minuteOfWeek(at: Clock.wall) }

  package func hardwareAddress(of address: IPAddress) -> HardwareAddress? {
    neighbours.hardwareAddress(of: address)
  }
}
