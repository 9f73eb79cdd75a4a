// An OpenSSL provider whose keys have only a public half, and call back to sign. OpenSSL 3 has no
// other way to do that. It lives in a library context of its own, so no other key ever meets it.
#include "pinion_openssl.h"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>

static const char provider_name[] = "pinion-external";

typedef struct {
  EVP_PKEY *public_key;
  pinion_sign_callback sign;
  void *owner;
} external_key;

typedef struct {
  const external_key *key;
  /// NULL for EdDSA, which signs the message itself.
  const EVP_MD *digest;
  bool is_pss;
} signing;

static void *key_new(void *) { return OPENSSL_zalloc(sizeof(external_key)); }

static void key_free(external_key *key) {
  if (key != NULL) {
    EVP_PKEY_free(key->public_key);
  }
  OPENSSL_free(key);
}

static int key_has(const external_key *key, int) { return key != NULL && key->public_key != NULL; }

static int key_import(external_key *key, int, const OSSL_PARAM parameters[]) {
  const OSSL_PARAM *given = OSSL_PARAM_locate_const(parameters, provider_name);
  if (given == NULL) {
    return 0;
  }
  *key = *(const external_key *)given->data;
  return EVP_PKEY_up_ref(key->public_key);
}

// Refusing the private half is what makes OpenSSL sign through this provider.
static int key_export(external_key *key, int selection, OSSL_CALLBACK *take, void *argument) {
  return !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) &&
         EVP_PKEY_export(key->public_key, selection, take, argument);
}

static int key_get(external_key *key, OSSL_PARAM parameters[]) {
  return EVP_PKEY_get_params(key->public_key, parameters);
}

static const char *key_operation_name(int) { return provider_name; }

static const OSSL_PARAM *no_parameters(void) {
  static const OSSL_PARAM none[] = {OSSL_PARAM_END};
  return none;
}

static void *signing_new(void *, const char *) { return OPENSSL_zalloc(sizeof(signing)); }

static void signing_free(signing *state) { OPENSSL_free(state); }

static int signing_start(signing *state, const char *digest, external_key *key,
                         const OSSL_PARAM *) {
  *state = (signing){key, digest == NULL ? NULL : EVP_get_digestbyname(digest), false};
  return digest == NULL || state->digest != NULL;
}

static const OSSL_PARAM *signing_parameters(void *, void *) {
  static const OSSL_PARAM known[] = {
      OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_PAD_MODE, NULL),
      OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, NULL, 0), OSSL_PARAM_END};
  return known;
}

// TLS sets a salt's length for RSA-PSS and for nothing else, and always to that of the digest.
static int signing_set(signing *state, const OSSL_PARAM parameters[]) {
  state->is_pss |= OSSL_PARAM_locate_const(parameters, OSSL_SIGNATURE_PARAM_PSS_SALTLEN) != NULL;
  return 1;
}

static int signing_finish(signing *state, uint8_t *signature, size_t *length, size_t room,
                          const uint8_t *input, size_t input_length) {
  if (signature == NULL) {
    *length = EVP_PKEY_get_size(state->key->public_key);
    return 1;
  }
  uint8_t digest[EVP_MAX_MD_SIZE];
  if (state->digest != NULL) {
    if (!EVP_Digest(input, input_length, digest, NULL, state->digest, NULL)) {
      return 0;
    }
    input = digest;
    input_length = EVP_MD_get_size(state->digest);
  }
  *length =
      state->key->sign(state->key->owner, input, input_length, state->is_pss, signature, room);
  return *length > 0;
}

#define FUNCTION(name, function) \
  { OSSL_FUNC_##name, (void (*)(void))function }

static const OSSL_DISPATCH key_functions[] = {
    FUNCTION(KEYMGMT_NEW, key_new),
    FUNCTION(KEYMGMT_FREE, key_free),
    FUNCTION(KEYMGMT_HAS, key_has),
    FUNCTION(KEYMGMT_IMPORT, key_import),
    FUNCTION(KEYMGMT_IMPORT_TYPES, no_parameters),
    FUNCTION(KEYMGMT_EXPORT, key_export),
    FUNCTION(KEYMGMT_EXPORT_TYPES, no_parameters),
    FUNCTION(KEYMGMT_GET_PARAMS, key_get),
    FUNCTION(KEYMGMT_GETTABLE_PARAMS, no_parameters),
    FUNCTION(KEYMGMT_QUERY_OPERATION_NAME, key_operation_name),
    {},
};

static const OSSL_DISPATCH signing_functions[] = {
    FUNCTION(SIGNATURE_NEWCTX, signing_new),
    FUNCTION(SIGNATURE_FREECTX, signing_free),
    FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, signing_start),
    FUNCTION(SIGNATURE_DIGEST_SIGN, signing_finish),
    FUNCTION(SIGNATURE_SET_CTX_PARAMS, signing_set),
    FUNCTION(SIGNATURE_SETTABLE_CTX_PARAMS, signing_parameters),
    {},
};

static const OSSL_ALGORITHM *algorithms(void *, int operation, int *no_cache) {
  static const OSSL_ALGORITHM keys[] = {{"RSA:rsaEncryption", "", key_functions},
                                        {"EC:id-ecPublicKey", "", key_functions},
                                        {"ED25519", "", key_functions},
                                        {}};
  static const OSSL_ALGORITHM signatures[] = {{provider_name, "", signing_functions}, {}};
  *no_cache = 0;
  return operation == OSSL_OP_KEYMGMT ? keys : operation == OSSL_OP_SIGNATURE ? signatures : NULL;
}

static int start_provider(const OSSL_CORE_HANDLE *, const OSSL_DISPATCH *,
                          const OSSL_DISPATCH **functions, void **) {
  static const OSSL_DISPATCH own[] = {FUNCTION(PROVIDER_QUERY_OPERATION, algorithms), {}};
  *functions = own;
  return 1;
}

static OSSL_LIB_CTX *library;

static void make_library(void) {
  OSSL_LIB_CTX *made = OSSL_LIB_CTX_new();
  if (made != NULL && OSSL_PROVIDER_add_builtin(made, provider_name, start_provider) &&
      OSSL_PROVIDER_load(made, provider_name) != NULL) {
    library = made;
  }
}

EVP_PKEY *pinion_external_key(EVP_PKEY *public_key, pinion_sign_callback sign, void *owner) {
  static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
  if (!CRYPTO_THREAD_run_once(&once, make_library) || library == NULL) {
    return NULL;
  }
  external_key content = {public_key, sign, owner};
  OSSL_PARAM parameters[] = {OSSL_PARAM_octet_string(provider_name, &content, sizeof content),
                             OSSL_PARAM_END};
  EVP_PKEY_CTX *context =
      EVP_PKEY_CTX_new_from_name(library, EVP_PKEY_get0_type_name(public_key), NULL);
  EVP_PKEY *key = NULL;
  if (context != NULL && EVP_PKEY_fromdata_init(context) == 1) {
    EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, parameters);
  }
  EVP_PKEY_CTX_free(context);
  return key;
}
