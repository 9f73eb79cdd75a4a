#define _GNU_SOURCE
#include "pinion_quic.h"
#include "pinion_system.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

// Whether the loader has written into an object's read-only pages, which then differ from its file.
static bool has_text_relocations(const struct dl_phdr_info *object) {
  for (int index = 0; index < object->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    if (segment->p_type != PT_DYNAMIC) {
      continue;
    }
    const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + segment->p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag == DT_TEXTREL ||
          (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL))) {
        return true;
      }
    }
  }
  return false;
}

static int release_object(struct dl_phdr_info *object, size_t, void *) {
  if (object->dlpi_addr == getauxval(AT_SYSINFO_EHDR) || has_text_relocations(object)) {
    return 0;
  }
  uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
  for (int index = 0; index < object->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    uintptr_t address = object->dlpi_addr + segment->p_vaddr;
    uintptr_t start = (address + page_mask) & ~page_mask;
    uintptr_t end = (address + segment->p_filesz) & ~page_mask;
    if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end) {
      madvise((void *)start, end - start, MADV_DONTNEED);
    }
  }
  return 0;
}

void pinion_release_code_pages(void) { dl_iterate_phdr(release_object, NULL); }

static int release_if_gnutls(struct dl_phdr_info *object, size_t size, void *) {
  static const char *const names[] = {"/libgnutls.", "/libhogweed.", "/libgmp.", "/libtasn1."};
  for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
    if (strstr(object->dlpi_name, names[index]) != NULL) {
      release_object(object, size, NULL);
    }
  }
  return 0;
}

void pinion_gnutls_release_code_pages(void) { dl_iterate_phdr(release_if_gnutls, NULL); }
