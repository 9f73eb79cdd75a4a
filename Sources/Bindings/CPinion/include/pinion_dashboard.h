// The files in Dashboard/.
#pragma once

#include <stddef.h>

struct pinion_dashboard_file {
  const char *name;
  const unsigned char *bytes;
  size_t count;
};

// Null if there is none of that name.
const struct pinion_dashboard_file *pinion_find_dashboard_file(const char *name);
