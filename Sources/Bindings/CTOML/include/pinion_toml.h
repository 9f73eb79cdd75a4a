// toml++ has no C interface, so this hands a document over as JSON.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Passes `receive` the JSON and 0, or else what is wrong and on which line.
void pinion_toml_to_json(const unsigned char *text, size_t length, void *context,
                         void (*receive)(void *context, const char *result, size_t error_line));

#ifdef __cplusplus
}
#endif
