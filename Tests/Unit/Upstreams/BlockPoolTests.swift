import Primitives
import Testing

@testable import Curl

@Suite struct BlockPoolTests {
  private typealias Block = (bytes: UnsafeMutableRawBufferPointer, mark: UInt8)

  @Test func blocksKeepTheirContentAsTheyGrowAndPassBetweenPools() {
    var random = SeededRandom(seed: 1)
    var blocks: [Block] = []
    func step() {
      let size = Int.random(in: 0...1 << Int.random(in: 0...17, using: &random), using: &random)
      let old = blocks.count < 40 ? nil : blocks.remove(at: .random(in: 0..<40, using: &random))
      if let old, Bool.random(using: &random) {
        #expect(old.bytes.first ?? old.mark == old.mark && old.bytes.last ?? old.mark == old.mark)
        return BlockPool.release(old.bytes.baseAddress)
      }
      let bytes = UnsafeMutableRawBufferPointer(
        start: BlockPool.resize(old?.bytes.baseAddress, to: size), count: size)
      #expect(Int(bitPattern: bytes.baseAddress) % 16 == 0)
      if let old, case let kept = bytes.prefix(old.bytes.count), !kept.isEmpty {
        #expect(kept.first == old.mark && kept.last == old.mark)
      }
      let mark = UInt8.random(in: 0...255, using: &random)
      bytes.baseAddress?.initializeMemory(as: UInt8.self, repeating: mark, count: size)
      blocks.append((bytes, mark))
    }
    let pools = [BlockPool(), BlockPool()]
    for round in 0..<4000 {
      if round % 3 == 2 { step() } else { pools[round % 3].serve(step) }
      if round % 500 == 0 { pools[0].empty() }
    }
    for block in blocks { BlockPool.release(block.bytes.baseAddress) }
  }

  @Test(arguments: [0, 64, 65, 513, 70000, 96 << 10])
  func freedBlocksAreGivenOutAgainOnlyByTheirPool(size: Int) {
    let pool = BlockPool()
    let first = pool.serve { (0..<20).map { _ in BlockPool.allocate(size) } }
    pool.serve { for block in first { BlockPool.release(block) } }
    let outside = BlockPool.allocate(size)
    let inside = pool.serve { BlockPool.allocate(size) }
    #expect(!first.contains(outside) && first.contains(inside))
    for block in [outside, inside] { BlockPool.release(block) }
  }

  @Test(arguments: [-1, Int.min, Int.max, Int.max - 8])
  func aSizeThatCannotBeHadIsRefusedAndLeavesTheBlockAlone(size: Int) {
    let block = BlockPool.allocate(8)
    block?.storeBytes(of: 7, as: Int.self)
    #expect(BlockPool.allocate(size) == nil && BlockPool.resize(block, to: size) == nil)
    #expect(block?.load(as: Int.self) == 7)
    BlockPool.release(block)
  }
}
