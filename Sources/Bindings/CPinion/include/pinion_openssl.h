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
#include <openssl/store.h>
#include <openssl/ui.h>
#include <openssl/x509v3.h>
#include <stdbool.h>

static const uint64_t pinion_ssl_options_on =
    SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
    SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA;

static const uint64_t pinion_ssl_options_off = SSL_OP_NO_TLSv1_2 | SSL_OP_NO_TLSv1_3 |
                                               SSL_OP_ALLOW_UNSAFE_LEGACY_RENEGOTIATION |
                                               SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_NO_TICKET;

static const int pinion_public_key_selection = EVP_PKEY_PUBLIC_KEY;

static inline void pinion_openssl_free(void *memory) { OPENSSL_free(memory); }

/// Signs a digest, or for Ed25519 a message. Returns the signature's length, or 0.
typedef size_t (*pinion_sign_callback)(void *owner, const uint8_t *input, size_t input_length,
                                       bool is_pss, uint8_t *signature, size_t room);

/// A key with which TLS signs by calling `sign`. It can be RSA, ECDSA or Ed25519.
EVP_PKEY *pinion_external_key(EVP_PKEY *public_key, pinion_sign_callback sign, void *owner);
