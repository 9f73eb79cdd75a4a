import Primitives
import Testing

@testable import Forwarding
@testable import Upstreams

@Suite struct OutstandingQueriesTests {
  @Test func itAgreesWithADictionaryAndNeverGivesOutAnIDThatIsInUse() {
    var random = SeededRandom(seed: 1)
    var table = OutstandingQueries()
    var model: [UInt16: Ticket] = [:]
    var given: [UInt16] = []
    for serial in 0..<3000 as Range<UInt32> {
      let ticket = Ticket(queryIndex: 0, serial: serial, priority: .normal)
      let id = table.add(ticket)
      #expect(model.updateValue(ticket, forKey: id) == nil)
      given.append(id)
      for guess in [given[.random(in: given.indices, using: &random)], id ^ 0x8000] {
        #expect(table.remove(id: guess) == model.removeValue(forKey: guess))
      }
    }
    table.removeAll { $0.serial % 2 == 0 }
    let left = model.values.filter { $0.serial % 2 == 1 }
    #expect(Set(table.tickets) == Set(left) && table.count == left.count)
  }
}
