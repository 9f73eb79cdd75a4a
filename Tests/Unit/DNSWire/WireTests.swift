import DNSWire
import Primitives
import Testing

private typealias Builder = MessageBuilder

private func reply(
  to query: [UInt8], from response: [UInt8], age: UInt32 = 0, over channel: Channel = .udp
) throws -> [UInt8] {
  let asked = try Query(reading: query.span)
  var scratch = ByteBuffer()
  var reply = Reply()
  let answer = try Answer(
    reading: response.span, to: asked.question, bounds: TTLBounds(), scratch: &scratch)
  reply.begin(query.span.extracting(first: asked.question.end), to: asked)
  reply.add(answer, ageing: .by(seconds: age))
  reply.finish(passingOn: answer, to: asked, over: channel)
  return reply.copy
}

private func read(_ bytes: [UInt8]) throws -> Message { try Message(reading: bytes.span) }

private func randomResponse(using random: inout SeededRandom) -> Builder {
  var response = Builder(flags: 0x8180, name: "www.shop.example")
  for _ in 0..<Int.random(in: 1...30, using: &random) {
    let ttl = UInt32.random(in: 0...500, using: &random)
    let text = [UInt8](repeating: 0x61, count: .random(in: 0...120, using: &random))
    let choices = [
      Builder.record(.a, ttl: ttl, [192, 0, 2, .random(in: 0...255, using: &random)]),
      Builder.record(.cname, ttl: ttl, [3, 99, 100, 110, 0xC0, 16]),
      Builder.record(.txt, owner: "Other.example", ttl: ttl, [UInt8(text.count)] + text),
      Builder.record(RecordType(rawValue: 65280), ttl: ttl, text),
    ]
    response.answers.append(choices[.random(in: choices.indices, using: &random)])
  }
  response.additionals = [Builder.opt(options: [0, 10, 0, 2, 1, 2])]
  return response
}

@Suite struct WireTests {
  @Test func anyNameSurvivesItsPresentationFormat() throws {
    var random = SeededRandom(seed: 1)
    for _ in 0..<500 {
      var wire: [UInt8] = []
      for _ in 0..<Int.random(in: 1...4, using: &random) {
        let length = UInt8.random(in: 1...62, using: &random)
        wire += [length] + (0..<length).map { _ in .random(in: 0...255, using: &random) }
      }
      wire.append(0)
      let parsed = Name(wire: wire.span)
      let name = try #require(parsed)
      #expect(Name(name.description) == name)
      #expect(name.description.utf8.allSatisfy { $0 > 0x20 && $0 < 0x7F })
    }
  }

  @Test func onlyCapitalLettersAreFoldedWhereverPointersSplitAName() throws {
    var random = SeededRandom(seed: 2)
    for _ in 0..<2000 {
      var message = [UInt8](repeating: 0, count: 13)
      var expected = [0] as [UInt8]
      var start = 12
      for _ in 0..<Int.random(in: 1...3, using: &random) {
        var labels: [UInt8] = []
        for _ in 0..<Int.random(in: 0...4, using: &random) {
          let length = UInt8.random(in: 1...20, using: &random)
          labels += [length] + (0..<length).map { _ in .random(in: 0...255, using: &random) }
        }
        expected = labels.map { (0x41...0x5A).contains($0) ? $0 + 0x20 : $0 } + expected
        let target = exchange(&start, with: message.count)
        message += labels + [0xC0, UInt8(target)]
      }
      let name = try Name(reading: message.span, at: &start)
      #expect(Array(name.span) == expected && start == message.count)
    }
  }

  @Test func aDotInsideALabelIsNoBoundary() throws {
    let name = try #require(Name(#"ads\.shop.example"#))
    let domain = try #require(
      Name("shop.example")
    )
    #expect(!name.isWithin(domain))
    var map = SuffixMap<Int>()
    map.insert(1, for: domain)
    #expect(map.closest(to: name) == nil)
  }

  @Test(
    arguments: [[0xC0, 12], [0xC0, 20], [0x40, 0], [5, 97], [1, 97, 0xC0, 12]] as [[UInt8]])
  func aNameThatLoopsOrOverrunsIsRefused(name: [UInt8]) {
    let message = Array(Builder(name: "").bytes.prefix(12)) + name + [0, 1, 0, 1]
    #expect(throws: WireError.self) { try Query(reading: message.span) }
  }

  /// The first record's TTL lies at 25, between its class at 23 and its data at 31.
  @Test(
    arguments: [
      (0x0161_0000, 25), (0x0000_0000, 28), (0x6100_0000, 24), (0x00C0_0C00, 26),
    ] as [(UInt32, UInt8)])
  func aNameMadeOfATTLIsRefused(ttl: UInt32, target: UInt8) throws {
    let answers = [
      Builder.record(.a, ttl: ttl, [192, 0, 2, 1]), Builder.record(.cname, ttl: 9, [0xC0, target]),
    ]
    let response = Builder(flags: 0x8180, name: "a", answers: answers).bytes
    #expect(try read(response).answers.count == 2)
    #expect(throws: WireError.self) { try reply(to: Builder(name: "a").bytes, from: response) }
  }

  @Test func aReplyHasTheAnswersRecordsAgedAndTheClientsIDAndCase() throws {
    var random = SeededRandom(seed: 2)
    let query = Builder(id: 0xBEEF, name: "wWw.SHOP.example", additionals: [Builder.opt()]).bytes
    for _ in 0..<200 {
      let response = randomResponse(using: &random).bytes
      let age = UInt32.random(
        in: 0...99, using: &random
      )
      let bytes = try reply(to: query, from: response, age: age, over: .tcp)
      var expected = try read(response).records
      for index in expected.indices { expected[index].ttl -= min(age, expected[index].ttl) }
      #expect(try read(bytes).records.map(\.description) == expected.map(\.description))
      #expect(bytes.prefix(2) == query.prefix(2) && bytes[12..<34] == query[12..<34])
      #expect(bytes.suffix(11) == Builder.opt()[...], "the upstream's cookie must not pass")
    }
  }

  @Test func aDatagramFitsTheOfferOrIsMarkedTruncated() throws {
    var random = SeededRandom(seed: 3)
    for _ in 0..<300 {
      let offer = [nil, 0, 600, 1232, 4096][Int.random(in: 0..<5, using: &random)] as UInt16?
      let query = Builder(
        name: "www.shop.example", additionals: offer.map { [Builder.opt(size: $0)] } ?? [])
      let response = randomResponse(using: &random).bytes
      let whole = try reply(to: query.bytes, from: response, over: .tcp)
      let datagram = try reply(to: query.bytes, from: response)
      let limit = Int(min(max(offer ?? 0, 512), 1232))
      #expect(datagram.count <= limit)
      let isTruncated = try read(datagram).header.flags.contains(.truncated)
      #expect(whole.count <= limit ? datagram == whole : isTruncated)
    }
  }

  @Test func aDamagedAnswerIsRefusedOrMakesAWellFormedReply() throws {
    var random = SeededRandom(seed: 4)
    let query = Builder(name: "www.shop.example", additionals: [Builder.opt()]).bytes
    var accepted = 0
    for _ in 0..<2000 {
      var response = randomResponse(using: &random).bytes
      response[.random(in: response.indices, using: &random)] =
        [0, 0xC0, 0xFF, 0x3F, 41][.random(in: 0..<5, using: &random)]
      guard let bytes = try? reply(to: query, from: response, over: .tcp) else { continue }
      #expect(try read(bytes).question?.name == Name("www.shop.example"))
      accepted += 1
    }
    #expect((200..<1900).contains(accepted))
  }

  @Test func queriesArePaddedToWholeBlocks() throws {
    for length in 1...63 {
      let label = String(repeating: "a", count: length)
      var message = ByteBuffer()
      Question(try #require(Name("\(label).\(label).\(label)")), .a).appendQuery(
        id: 1, isPadded: true, to: &message)
      let count = message.count
      let edns = try Query(reading: message.span).edns
      #expect(count % 128 == 0 && edns?.isPadded == true)
    }
  }

  @Test func framesAreFoundWhereverTheStreamIsCut() {
    let messages: [[UInt8]] = [[1, 2, 3], [], [UInt8](repeating: 7, count: 300)]
    let stream = messages.flatMap { UInt16($0.count).wire + $0 }
    for cut in stream.indices {
      var found = [[UInt8]]()
      var pending = [UInt8]()
      for piece in [stream[..<cut], stream[cut...]] {
        pending += piece
        let used = pending.span.takeFrames {
          found.append(Array($0))
          return true
        }
        pending.removeFirst(used)
      }
      #expect(found == messages && pending.isEmpty)
    }
  }
}
