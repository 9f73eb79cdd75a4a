// libcurl's variadic functions, which Swift cannot call, once for each type of argument.
#pragma once

#include <curl/curl.h>

typedef size_t (*pinion_curl_data_callback)(char *, size_t, size_t, void *);
typedef CURLcode (*pinion_curl_context_callback)(CURL *, void *, void *);

static inline CURLcode pinion_curl_set_number(CURL *easy, CURLoption option, long value) {
  return curl_easy_setopt(easy, option, value);
}

static inline CURLcode pinion_curl_set_pointer(CURL *easy, CURLoption option, const void *value) {
  return curl_easy_setopt(easy, option, value);
}

static inline CURLcode pinion_curl_set_data_callback(CURL *easy, CURLoption option,
                                                     pinion_curl_data_callback callback) {
  return curl_easy_setopt(easy, option, callback);
}

static inline CURLcode pinion_curl_set_context_callback(CURL *easy,
                                                        pinion_curl_context_callback callback) {
  return curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, callback);
}

static inline CURLcode pinion_curl_set_request_callback(CURL *easy, curl_prereq_callback callback) {
  CURLcode code = curl_easy_setopt(easy, CURLOPT_PREREQDATA, easy);
  return code ? code : curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, callback);
}

// `open` is given the easy handle, and the others `owner`.
static inline CURLcode pinion_curl_set_socket_callbacks(CURL *easy, void *owner,
                                                        curl_opensocket_callback open,
                                                        curl_sockopt_callback prepare,
                                                        curl_closesocket_callback close) {
  CURLcode code = curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open);
  if (!code) code = curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, easy);
  if (!code) code = curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, prepare);
  if (!code) code = curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, owner);
  if (!code) code = curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close);
  return code ? code : curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, owner);
}

// The SSL object of the handle's connection, or null if OpenSSL does not run it.
static inline void *pinion_curl_get_openssl(CURL *easy) {
  struct curl_tlssessioninfo *session = NULL;
  if (curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &session) || !session) return NULL;
  return session->backend == CURLSSLBACKEND_OPENSSL ? session->internals : NULL;
}

static inline CURLMcode pinion_curl_multi_set_number(CURLM *multi, CURLMoption option, long value) {
  return curl_multi_setopt(multi, option, value);
}

static inline void pinion_curl_multi_set_callbacks(CURLM *multi, void *owner,
                                                   curl_socket_callback watch,
                                                   curl_multi_timer_callback wake) {
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, owner);
  curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, wake);
  curl_multi_setopt(multi, CURLMOPT_TIMERDATA, owner);
}

static inline CURLcode pinion_curl_get_number(CURL *easy, CURLINFO info, long *value) {
  return curl_easy_getinfo(easy, info, value);
}

static inline CURLcode pinion_curl_get_text(CURL *easy, CURLINFO info, char **value) {
  return curl_easy_getinfo(easy, info, value);
}
