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

static inline CURLcode pinion_curl_get_number(CURL *easy, CURLINFO info, long *value) {
  return curl_easy_getinfo(easy, info, value);
}

static inline CURLcode pinion_curl_get_text(CURL *easy, CURLINFO info, char **value) {
  return curl_easy_getinfo(easy, info, value);
}
