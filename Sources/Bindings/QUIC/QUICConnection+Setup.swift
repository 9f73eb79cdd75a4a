import CQUIC
import Platform
import Primitives

// What ngtcp2 is told: its settings, the limits for the server, and its callbacks.
extension QUICConnection {
  /// Many routers forget a UDP flow after this long (RFC 9000 §10.1.2).
  static var idleTimeout: Interval { .seconds(30) }
  /// A backstop. A link gives a handshake up sooner.
  private static var handshakeTimeout: Interval { .seconds(60) }
  /// A lost hello is repeated after three times this. RFC 9002's 333 ms would make that a second.
  private static var initialRoundTrip: Interval { .milliseconds(100) }
  /// Room for the largest response with its head and framing. A request's stream never gets more.
  private static var streamWindow: UInt64 { 128 << 10 }
  /// The most that the server may send beyond what has arrived in order.
  private static var connectionWindow: UInt64 { 1 << 20 }
  /// The most TLS messages at one level of encryption, which GnuTLS would hold until each is whole.
  private static var handshakeLimit: UInt64 { 256 << 10 }
  private static var identifierLength: Int { 16 }

  /// Makes the `ngtcp2_conn`.
  func makeClient(
    on path: UnsafePointer<ngtcp2_path>, carrying application: QUICApplication,
    memory: UnsafePointer<ngtcp2_mem>
  ) throws(Failure) -> OpaquePointer? {
    var settings = ngtcp2_settings()
    ngtcp2_settings_default_versioned(NGTCP2_SETTINGS_VERSION, &settings)
    settings.initial_ts = timestamp
    settings.initial_rtt = UInt64(Self.initialRoundTrip.nanoseconds)
    settings.handshake_timeout = UInt64(Self.handshakeTimeout.nanoseconds)
    settings.max_tx_udp_payload_size = PacketSocket.sentSize
    settings.no_pmtud = 1
    // Every packet that leaves acknowledges what has come, which lets the server free its streams.
    settings.ack_thresh = 1

    var parameters = ngtcp2_transport_params()
    ngtcp2_transport_params_default_versioned(NGTCP2_TRANSPORT_PARAMS_VERSION, &parameters)
    parameters.initial_max_data = Self.connectionWindow
    parameters.initial_max_stream_data_bidi_local = Self.streamWindow
    parameters.initial_max_stream_data_uni = Self.streamWindow
    parameters.initial_max_streams_uni = application.serverStreamLimit
    parameters.max_idle_timeout = UInt64(Self.idleTimeout.nanoseconds)
    parameters.max_udp_payload_size = UInt64(PacketSocket.receivedSize)

    var callbacks = Self.callbacks
    var destination = Self.randomIdentifier(length: Self.identifierLength)
    var source = Self.randomIdentifier(length: Self.identifierLength / 2)
    var client: OpaquePointer?
    let status = ngtcp2_conn_client_new_versioned(
      &client, &destination, &source, path, NGTCP2_PROTO_VER_V1, NGTCP2_CALLBACKS_VERSION,
      &callbacks, NGTCP2_SETTINGS_VERSION, &settings, NGTCP2_TRANSPORT_PARAMS_VERSION, &parameters,
      memory, Unmanaged.passUnretained(self).toOpaque())
    guard status == 0 else { throw Failure("cannot start \(QUICClosure(status: status).cause)") }
    return client
  }

  private static func at(_ pointer: UnsafeMutableRawPointer!) -> QUICConnection {
    Unmanaged.fromOpaque(pointer).takeUnretainedValue()
  }

  private static func randomize(_ start: UnsafeMutablePointer<UInt8>?, count: Int) {
    precondition(gnutls_rnd(GNUTLS_RND_RANDOM, start, count) == 0, "no random numbers")
  }

  private static func randomIdentifier(length: Int) -> ngtcp2_cid {
    var bytes = [UInt8](repeating: 0, count: length)
    randomize(&bytes, count: length)
    var identifier = ngtcp2_cid()
    ngtcp2_cid_init(&identifier, bytes, length)
    return identifier
  }

  private static var callbacks: ngtcp2_callbacks {
    var callbacks = ngtcp2_callbacks()
    setCryptography(in: &callbacks)
    setStreamHandlers(in: &callbacks)
    callbacks.handshake_completed = { QUICConnection.at($1).finishHandshake() }
    callbacks.handshake_confirmed = {
      QUICConnection.at($1).handshake.confirm()
      return 0
    }
    callbacks.recv_stateless_reset = {
      QUICConnection.at($2).fail(with: QUICClosure(kind: .lost, cause: "the server reset it"))
      return 0
    }
    return callbacks
  }

  private static func setCryptography(in callbacks: inout ngtcp2_callbacks) {
    callbacks.client_initial = ngtcp2_crypto_client_initial_cb
    callbacks.recv_crypto_data = { client, level, offset, start, count, owner in
      guard offset < QUICConnection.handshakeLimit else { return NGTCP2_ERR_CRYPTO_BUFFER_EXCEEDED }
      return ngtcp2_crypto_recv_crypto_data_cb(client, level, offset, start, count, owner)
    }
    callbacks.encrypt = ngtcp2_crypto_encrypt_cb
    callbacks.decrypt = ngtcp2_crypto_decrypt_cb
    callbacks.hp_mask = ngtcp2_crypto_hp_mask_cb
    callbacks.recv_retry = ngtcp2_crypto_recv_retry_cb
    callbacks.update_key = ngtcp2_crypto_update_key_cb
    callbacks.delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb
    callbacks.delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb
    callbacks.get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb
    callbacks.version_negotiation = ngtcp2_crypto_version_negotiation_cb
    callbacks.rand = { start, count, _ in QUICConnection.randomize(start, count: count) }
    callbacks.get_new_connection_id = { _, identifier, token, length, _ in
      identifier?.pointee = QUICConnection.randomIdentifier(length: length)
      QUICConnection.randomize(token, count: Int(NGTCP2_STATELESS_RESET_TOKENLEN))
      return 0
    }
  }

  private static func setStreamHandlers(in callbacks: inout ngtcp2_callbacks) {
    callbacks.recv_stream_data = { client, flags, stream, _, start, count, owner, _ in
      ngtcp2_conn_extend_max_offset(client, UInt64(count))
      if ngtcp2_is_bidi_stream(stream) == 0 {
        ngtcp2_conn_extend_max_stream_offset(client, stream, UInt64(count))
      }
      let bytes = UnsafeBufferPointer(start: start, count: count)
      let isFinal = flags & UInt32(NGTCP2_STREAM_DATA_FLAG_FIN) != 0
      let connection = QUICConnection.at(owner)
      return connection.attempt { () throws(ApplicationError) in
        try connection.mapping.receive(bytes, on: stream, isFinal: isFinal)
      }
    }
    callbacks.acked_stream_data_offset = { _, stream, _, count, owner, _ in
      let connection = QUICConnection.at(owner)
      return connection.attempt { () throws(ApplicationError) in
        try connection.mapping.noteAcknowledged(count, on: stream)
      }
    }
    callbacks.extend_max_stream_data = { _, stream, _, owner, _ in
      let connection = QUICConnection.at(owner)
      return connection.attempt { () throws(ApplicationError) in
        try connection.mapping.unblock(stream)
      }
    }
    callbacks.stream_reset = { _, stream, _, code, owner, _ in
      let connection = QUICConnection.at(owner)
      return connection.attempt { () throws(ApplicationError) in
        try connection.mapping.noteReset(of: stream, code: code)
      }
    }
    callbacks.stream_close = { _, _, stream, code, owner, _ in
      let connection = QUICConnection.at(owner)
      defer { connection.exchanges.close(stream, code: code) }
      return connection.attempt { () throws(ApplicationError) in
        try connection.mapping.close(stream, code: code)
      }
    }
  }
}
