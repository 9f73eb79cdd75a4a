import Forwarding
import Primitives
import Settings
import Testing

@testable import Trust
@testable import Upstreams

struct ProxyHandshakeTests {
  private func handshake(_ proxy: String, to url: String, signingIn: Bool = false) throws
    -> ProxyHandshake
  {
    var settings = ProxySettings()
    settings.choice = try .init(parsing: proxy)
    var tunnel = try ProxyTunnel(
      to: UpstreamSettings(presetOrURL: url), through: #require(settings.server))
    if signingIn { tunnel.credentials = .init(username: "me", password: "pw") }
    return ProxyHandshake(tunnel)
  }

  @Test func socksSignsInAndNamesTheHost() throws {
    var socks = try handshake("socks5://127.0.0.1", to: "tls://a.b", signingIn: true)
    #expect(socks.opening == [5, 1, 2])
    #expect(try socks.receive([5, 2]) == .send([1, 2, 0x6D, 0x65, 2, 0x70, 0x77]))
    #expect(try socks.receive([1, 0]) == .send([5, 1, 0, 3, 3, 0x61, 0x2E, 0x62, 3, 85]))
    #expect(try socks.receive([5, 0, 0, 3, 1, 0x78, 0]) == .wait)
    #expect(try socks.receive([0]) == .established)
  }

  @Test func anAddressIsGivenWhereThereIsOne() throws {
    var socks = try handshake("socks5://127.0.0.1", to: "tls://192.0.2.1#a.b")
    #expect(try socks.receive([5, 0]) == .send([5, 1, 0, 1, 192, 0, 2, 1, 3, 85]))
    let connect = try handshake(
      "http://127.0.0.1:3128", to: "https://[2001:db8::1]#a.b", signingIn: true)
    #expect(
      String(decoding: connect.opening, as: UTF8.self)
        == "CONNECT [2001:db8::1]:443 HTTP/1.1\r\nHost: [2001:db8::1]:443\r\n"
        + "Proxy-Authorization: Basic bWU6cHc=\r\n\r\n")
  }

  @Test(arguments: [
    "HTTP/1.1 200 Connection established\r\nVia: x\r\n\r\n", "HTTP/1.0 204\n\n",
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n\r\n",
  ]) func aResponseMayArriveInAnyPieces(response: String) throws {
    let bytes = Array(response.utf8)
    for cut in bytes.indices {
      var connect = try handshake("http://127.0.0.1", to: "tls://a.b")
      #expect(try connect.receive(Array(bytes[..<cut])) == .wait)
      #expect(try connect.receive(Array(bytes[cut...])) == .established)
    }
  }

  @Test func damagedRepliesWaitOrFailWithAProxysReason() throws {
    var random = SeededRandom(seed: 1)
    let conversations = [
      ("socks5://127.0.0.1", [[5, 2], [1, 0], [5, 0, 0, 1, 0, 0, 0, 0, 0, 0]]),
      ("http://127.0.0.1", [Array("HTTP/1.1 200 OK\r\n\r\n".utf8)]),
    ]
    var reasons: Set<String> = []
    for (proxy, replies) in conversations {
      for _ in 0..<1000 {
        var damaged = try handshake(proxy, to: "tls://a.b", signingIn: true)
        do throws(UpstreamError) {
          for var reply in replies {
            reply[.random(in: reply.indices, using: &random)] = .random(in: 0...6, using: &random)
            _ = try damaged.receive(reply)
          }
        } catch { reasons.insert(error.reason) }
      }
    }
    #expect(reasons == ["proxy_authentication", "proxy_protocol", "proxy_refused"])
  }
}
