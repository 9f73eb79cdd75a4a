// Linked into the build of `make races`. When Swift's Mutex is contended it goes through the
// runtime library and the kernel, where ThreadSanitizer cannot see it, and so would report what it
// guards.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>
#include <stdint.h>

#define SWIFT __attribute__((swiftcall))
#define SELF __attribute__((swift_context))
#define LOCK "$s15Synchronization12_MutexHandleV9_lockSlowyys6UInt32VF"
#define UNLOCK "$s15Synchronization12_MutexHandleV11_unlockSlowyyF"

SWIFT void lock(uint32_t thread, void *mutex SELF) __asm__(LOCK);
SWIFT void unlock(void *mutex SELF) __asm__(UNLOCK);

SWIFT void lock(uint32_t thread, void *mutex SELF) {
  ((typeof(&lock))dlsym(RTLD_NEXT, LOCK))(thread, mutex);
  __tsan_acquire(mutex);
}

SWIFT void unlock(void *mutex SELF) {
  __tsan_release(mutex);
  ((typeof(&unlock))dlsym(RTLD_NEXT, UNLOCK))(mutex);
}
