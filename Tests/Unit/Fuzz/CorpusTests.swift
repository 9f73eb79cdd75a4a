import FuzzTargets
import Platform
import Testing

struct CorpusTests {
  @Test(arguments: FuzzTarget.allCases)
  func everyPropertyHoldsForTheCorpus(target: FuzzTarget) throws {
    let tests = #filePath.split(separator: "/").dropLast(3).joined(separator: "/")
    let folder = "/\(tests)/Fuzz/Corpus/\(target)"
    var accepted = 0
    for name in Files.names(in: folder) {
      let input = try Files.read(Files.join(folder, name), limit: 1 << 20)
      #expect(throws: Never.self, "\(name)") { if try target.check(input) { accepted += 1 } }
    }
    #expect(accepted > 0, "No input gets past the first checks, so fuzzing would start blind.")
  }
}
