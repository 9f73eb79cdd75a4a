// OpenSSL, and those of its macros that Swift cannot import.
#pragma once

#include <openssl/cms.h>
#include <openssl/ct.h>
#include <openssl/err.h>
#include <openssl/ocsp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

static const uint64_t pinion_ssl_options_on =
    SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
    SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA;

static const uint64_t pinion_ssl_options_off = SSL_OP_NO_TLSv1_2 | SSL_OP_NO_TLSv1_3 |
                                               SSL_OP_ALLOW_UNSAFE_LEGACY_RENEGOTIATION |
                                               SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_NO_TICKET;

static const int pinion_public_key_selection = EVP_PKEY_PUBLIC_KEY;

static inline void pinion_openssl_free(void *memory) { OPENSSL_free(memory); }
