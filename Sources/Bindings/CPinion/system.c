#define _GNU_SOURCE
#include "pinion_system.h"

#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(sizeof(struct pinion_message) == sizeof(struct mmsghdr), "mmsghdr");
_Static_assert(sizeof(struct pinion_packet_info6) == sizeof(struct in6_pktinfo), "in6_pktinfo");

int pinion_receive_messages(int socket, struct pinion_message *messages, unsigned int count) {
  return recvmmsg(socket, (struct mmsghdr *)messages, count, 0, NULL);
}

int pinion_send_messages(int socket, struct pinion_message *messages, unsigned int count) {
  return sendmmsg(socket, (struct mmsghdr *)messages, count, 0);
}

int pinion_accept(int socket, struct sockaddr *address, socklen_t *length) {
  return accept4(socket, address, length, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int pinion_open_memory_file(const char *name) { return memfd_create(name, MFD_CLOEXEC); }

int pinion_wait_monotonic(sem_t *semaphore, const struct timespec *deadline) {
  return sem_clockwait(semaphore, CLOCK_MONOTONIC, deadline);
}

void pinion_end_with_parent(void) { prctl(PR_SET_PDEATHSIG, SIGKILL); }

// Like setuid, but this thread and those that it starts may still bind ports below 1024.
int pinion_set_user_keeping_ports(uid_t user) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
  if (syscall(SYS_capget, &header, sets) != 0) return -1;
  uint32_t kept = sets[0].permitted & CAP_TO_MASK(CAP_NET_BIND_SERVICE);
  sets[0] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
  sets[1] = (struct __user_cap_data_struct){0};
  if (prctl(PR_SET_KEEPCAPS, 1) != 0 || setuid(user) != 0) return -1;
  return syscall(SYS_capset, &header, sets) == 0 ? prctl(PR_SET_KEEPCAPS, 0) : -1;
}

int pinion_usable_processors(void) {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

void pinion_name_thread(const char *name) { prctl(PR_SET_NAME, name); }

// The first layout of sched_attr, which glibc declares only from 2.41.
struct schedule {
  uint32_t size, policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t runtime, deadline, period;
};

void pinion_set_time_slice(uint64_t nanoseconds) {
  struct schedule schedule = {0};
  if (syscall(SYS_sched_getattr, 0, &schedule, sizeof schedule, 0) != 0) return;
  schedule.runtime = nanoseconds;
  if (schedule.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &schedule, 0);
}

_Thread_local void *pinion_thread_slot;
