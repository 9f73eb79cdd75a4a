// Preloaded, this makes libcurl refuse or ignore the hook that installs the TLS policy.
#define _GNU_SOURCE
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdarg.h>

CURLcode(curl_easy_setopt)(CURL *handle, CURLoption option, ...) {
  if (option == CURLOPT_SSL_CTX_FUNCTION) return REFUSES ? CURLE_NOT_BUILT_IN : CURLE_OK;
  va_list rest;
  va_start(rest, option);
  void *value = va_arg(rest, void *);
  va_end(rest);
  CURLcode (*real)(CURL *, CURLoption, ...) = dlsym(RTLD_NEXT, "curl_easy_setopt");
  return real(handle, option, value);
}
