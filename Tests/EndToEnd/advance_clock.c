// Preloaded to let time pass: the clocks that count from boot are ahead by a second for each byte
// of the file $CLOCK_ADVANCE.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  int result = (int)syscall(SYS_clock_gettime, clock, time);
  const char *path = getenv("CLOCK_ADVANCE");
  struct stat file;
  if ((clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME) && path && stat(path, &file) == 0) {
    time->tv_sec += file.st_size;
  }
  return result;
}
