#define _GNU_SOURCE

#include "pinion_blocklists.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static const unsigned char builtin[] = {
#embed "../../../Blocklists/builtin.txt"
};

static const unsigned char catalogue[] = {
#embed "../../../Blocklists/catalogue.json"
};

struct pinion_embedded_list pinion_builtin_list(void) {
  return (struct pinion_embedded_list){builtin, sizeof builtin};
}

struct pinion_embedded_list pinion_list_catalogue(void) {
  return (struct pinion_embedded_list){catalogue, sizeof catalogue};
}

int pinion_open_memory_file(const char *name) { return memfd_create(name, MFD_CLOEXEC); }

void pinion_end_with_parent(void) { prctl(PR_SET_PDEATHSIG, SIGKILL); }
