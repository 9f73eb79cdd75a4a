import DNSWire
import Platform
import Primitives

/// One question to a DNS server in clear text and its reply, blocking this thread.
struct DNSExchange {
  /// As long as glibc's resolver waits, and longer than the proxy's default timeout.
  static let defaultTimeout = Interval.seconds(5)
  private static let resendInterval = Interval.seconds(2)

  let reply: Message
  let usedTCP: Bool
  let duration: Interval

  /// Asks over UDP, and over TCP if the reply is truncated.
  init(
    _ question: Question, with server: Endpoint, overTCP: Bool = false,
    timeout: Interval = defaultTimeout
  ) throws(Failure) {
    let start = Clock.now
    let request = Request(question: question, server: server, deadline: start + timeout)
    let first = overTCP ? nil : try request.overUDP()
    if let first, !first.header.flags.contains(.truncated) {
      reply = first
      usedTCP = false
    } else {
      reply = try request.overTCP()
      usedTCP = true
    }
    duration = Clock.now - start
  }

  private struct Request {
    let question: Question
    let server: Endpoint
    let deadline: Instant
    let id = UInt16.random(in: .min ... .max)

    func overUDP() throws(Failure) -> Message {
      var query = ByteBuffer()
      question.appendQuery(id: id, to: &query)
      do throws(SystemError) {
        let socket = try Socket.connecting(.datagram, to: server)
        while Clock.now < deadline {
          _ = try socket.send(query.span)
          let resend = min(Clock.now + resendInterval, deadline)
          while Clock.now < resend, socket.wait(for: .readable, until: resend) {
            var input = ByteBuffer()
            _ = try socket.receive(into: &input, limit: 65535)
            if let reply = reply(in: input.span) { return reply }
          }
        }
        throw .timedOut
      } catch { throw unanswered(error.description) }
    }

    func overTCP() throws(Failure) -> Message {
      var query = ByteBuffer()
      query.append(zeros: 2)
      question.appendQuery(id: id, to: &query)
      query.store(bigEndian: UInt16(query.count - 2), at: 0)
      let stream: TCPStream
      do { stream = TCPStream(try Socket.connected(to: server, by: deadline)) } catch {
        throw unanswered(error.description)
      }
      do throws(Failure) {
        try stream.writeAll(query.span, by: deadline)
        var input = ByteBuffer()
        while input.count < 2 || input.count - 2 < input.span.uint16(at: 0) {
          if try stream.read(into: &input, by: deadline) == 0 { throw Failure("it hung up") }
        }
        guard let reply = reply(in: input.span.extracting(droppingFirst: 2)) else {
          throw Failure("it sent something other than a reply to this query")
        }
        return reply
      } catch { throw unanswered(error.message) }
    }

    private func reply(in bytes: Span<UInt8>) -> Message? {
      guard let message = try? Message(reading: bytes), message.header.id == id,
        message.header.flags.contains(.response), message.question ?? question == question
      else { return nil }
      return message
    }

    private func unanswered(_ cause: String) -> Failure {
      Failure("no answer from \(server): \(cause)")
    }
  }
}
