import Primitives

extension HTTPRequest {
  /// Who is asking: the peer, or the client that trusted proxies name in `X-Forwarded-For`.
  ///
  /// Each proxy appends the address that it heard from, so the list can be believed from its end up
  /// to the first address that is not a proxy's. Whatever stands before that is the client's own claim.
  package func client(connectedFrom peer: Peer, isProxy: (IPAddress) -> Bool) throws(HTTPRefusal)
    -> Peer
  {
    let lines = headers.values(of: "x-forwarded-for")
    guard !lines.isEmpty, isProxy(peer.address) else { return peer }
    var client = peer
    for entry in lines.flatMap({ $0.fields(",") }).map(\.trimmed).reversed() where !entry.isEmpty {
      // Falling back on the proxy's address would give an unknown client the proxy's access.
      guard let hop = Endpoint(entry, defaultPort: 0) else {
        throw HTTPRefusal(400, "X-Forwarded-For must end with the client's IP address.")
      }
      client = Peer(hop.address, port: hop.port)
      if !isProxy(hop.address) { break }
    }
    return client
  }
}
