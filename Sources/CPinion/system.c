#define _GNU_SOURCE
#include "pinion_system.h"

#include <sched.h>
#include <sys/prctl.h>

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

int pinion_usable_processors(void) {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

void pinion_name_thread(const char *name) { prctl(PR_SET_NAME, name); }

static _Thread_local void *thread_value;

void *pinion_thread_value(void) { return thread_value; }

void pinion_set_thread_value(void *value) { thread_value = value; }
