// A PKCS#11 driver that passes everything on to SoftHSM, and takes its orders from the folder
// $TOKEN_SCRIPT. It notes each login and signature in "calls". A signature waits while "held"
// exists, and fails while "unplugged" does. While "signing-pin" exists, a key that wants a PIN for
// each signature wants another one than the token.
#include <dlfcn.h>
#include <fcntl.h>
#include <p11-kit-1/p11-kit/pkcs11.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static CK_FUNCTION_LIST *real;
static CK_FUNCTION_LIST own;

static const char *path_of(const char *name) {
  static _Thread_local char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("TOKEN_SCRIPT"), name);
  return path;
}

static void note(const char *call) {
  int file = open(path_of("calls"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  dprintf(file, "%s\n", call);
  close(file);
}

static CK_RV log_in(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_BYTE *pin, CK_ULONG length) {
  bool is_wrong = user == CKU_CONTEXT_SPECIFIC && access(path_of("signing-pin"), F_OK) == 0;
  CK_RV result = is_wrong ? CKR_PIN_INCORRECT : real->C_Login(session, user, pin, length);
  note(result == CKR_PIN_INCORRECT ? "wrong-pin" : "login");
  return result;
}

static CK_RV sign(CK_SESSION_HANDLE session, CK_BYTE *input, CK_ULONG input_length,
                  CK_BYTE *signature, CK_ULONG *length) {
  note("sign");
  while (access(path_of("held"), F_OK) == 0) {
    usleep(5000);
  }
  if (access(path_of("unplugged"), F_OK) == 0) {
    return CKR_DEVICE_REMOVED;
  }
  return real->C_Sign(session, input, input_length, signature, length);
}

CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list) {
  void *softhsm = dlopen("/usr/lib/softhsm/libsofthsm2.so", RTLD_NOW);
  CK_RV result = ((CK_C_GetFunctionList)dlsym(softhsm, "C_GetFunctionList"))(&real);
  own = *real;
  own.C_Login = log_in;
  own.C_Sign = sign;
  *list = &own;
  return result;
}
