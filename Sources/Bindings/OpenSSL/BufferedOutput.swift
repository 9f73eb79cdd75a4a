import COpenSSL
import Platform

/// Makes a connection's records wait in a buffer until `flushOutput`, so that they share one system
/// call. The connection owns the result. Short of memory it is nil, and nothing has changed.
func bufferOutput(of connection: OpaquePointer?, to socket: Socket, size: Int) -> OpaquePointer? {
  guard let buffer = BIO_new(BIO_f_buffer()) else { return nil }
  guard BIO_int_ctrl(buffer, BIO_C_SET_BUFF_SIZE, size, 1) > 0,
    let sink = BIO_new_socket(socket.number, BIO_NOCLOSE)
  else {
    BIO_free_all(buffer)
    return nil
  }
  OpenSSL.ignoreBrokenPipes
  SSL_set0_wbio(connection, BIO_push(buffer, sink))
  return buffer
}

/// Sends what waits in such a buffer. Returns the reason if some of it is left.
func flushOutput(_ buffer: OpaquePointer) -> SystemError? {
  BIO_ctrl(buffer, BIO_CTRL_FLUSH, 0, nil) > 0 ? nil : .last
}
