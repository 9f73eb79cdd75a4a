// The files in Blocklists/ and Dashboard/.
#pragma once

#include <stddef.h>

struct pinion_asset {
  const char *name;
  const unsigned char *bytes;
  size_t count;
};

// The file with this path in the repository, or null.
const struct pinion_asset *pinion_find_asset(const char *name);
