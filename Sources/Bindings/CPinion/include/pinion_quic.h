// ngtcp2, nghttp3 and GnuTLS, with one spelling for what differs between ngtcp2 0.12 and 1.x.
#pragma once

#include <gnutls/abstract.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>
#include <stdbool.h>

#if NGTCP2_VERSION_NUM < 0x010000

typedef ngtcp2_connection_close_error ngtcp2_ccerr;

static inline ngtcp2_ccerr pinion_quic_peer_error(ngtcp2_conn *connection) {
  ngtcp2_ccerr error;
  ngtcp2_conn_get_connection_close_error(connection, &error);
  return error;
}

static inline int pinion_quic_shutdown_stream(ngtcp2_conn *connection, int64_t id, uint64_t code) {
  return ngtcp2_conn_shutdown_stream(connection, id, code);
}

#define NGTCP2_CCERR_TYPE_TRANSPORT NGTCP2_CONNECTION_CLOSE_ERROR_CODE_TYPE_TRANSPORT
#define NGTCP2_CCERR_TYPE_APPLICATION NGTCP2_CONNECTION_CLOSE_ERROR_CODE_TYPE_APPLICATION

#else

static inline ngtcp2_ccerr pinion_quic_peer_error(ngtcp2_conn *connection) {
  return *ngtcp2_conn_get_ccerr(connection);
}

static inline int pinion_quic_shutdown_stream(ngtcp2_conn *connection, int64_t id, uint64_t code) {
  return ngtcp2_conn_shutdown_stream(connection, 0, id, code);
}

#endif

static inline ngtcp2_ccerr pinion_quic_error(uint64_t code, bool is_application) {
  return (ngtcp2_ccerr){
      .type = is_application ? NGTCP2_CCERR_TYPE_APPLICATION : NGTCP2_CCERR_TYPE_TRANSPORT,
      .error_code = code};
}

static inline bool pinion_quic_is_application_error(ngtcp2_ccerr error) {
  return error.type == NGTCP2_CCERR_TYPE_APPLICATION;
}

// Gives a field a value that nghttp3 will copy. Only its later versions declare that const.
static inline void pinion_http3_lend_value(nghttp3_nv *field, const uint8_t *value, size_t length) {
  field->value = (uint8_t *)value;
  field->valuelen = length;
  field->flags &= ~NGHTTP3_NV_FLAG_NO_COPY_VALUE;
}

// GnuTLS has these as a macro, or as a variable, which Swift 6 takes for a data race.
static inline void *pinion_gnutls_allocate(size_t size) { return gnutls_malloc(size); }
static inline void pinion_gnutls_free(void *memory) { gnutls_free(memory); }
static inline unsigned pinion_gnutls_algorithm_in(unsigned flags) {
  return GNUTLS_FLAGS_TO_SIGN_ALGO(flags);
}

// Lets go of the pages of GnuTLS's code, and of its libraries for public keys and certificates.
// Those that are used again come back from the page cache.
void pinion_gnutls_release_code_pages(void);

// Some of these are macros, and some are members of an enumeration.
static const unsigned pinion_gnutls_any_message = GNUTLS_HANDSHAKE_ANY;
static const unsigned pinion_gnutls_client_flags =
    GNUTLS_CLIENT | GNUTLS_KEY_SHARE_TOP | GNUTLS_NO_END_OF_EARLY_DATA;
