// The files in Blocklists/, and the system calls for lists that Swift cannot import.
#pragma once

#include <stddef.h>

struct pinion_embedded_list {
  const unsigned char *bytes;
  size_t count;
};

struct pinion_embedded_list pinion_builtin_list(void);
struct pinion_embedded_list pinion_list_catalogue(void);

int pinion_open_memory_file(const char *name);
void pinion_end_with_parent(void);
