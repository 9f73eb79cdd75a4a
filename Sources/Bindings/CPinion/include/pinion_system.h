// Linux interfaces that Swift's Glibc module leaves out.
#pragma once

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <malloc.h>
#include <net/if.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

// These two have the layouts of mmsghdr and in6_pktinfo, which need _GNU_SOURCE.
struct pinion_message {
  struct msghdr header;
  unsigned int length;
};

struct pinion_packet_info6 {
  struct in6_addr address;
  unsigned int interface;
};

int pinion_receive_messages(int socket, struct pinion_message *messages, unsigned int count);
int pinion_send_messages(int socket, struct pinion_message *messages, unsigned int count);
int pinion_accept(int socket, struct sockaddr *address, socklen_t *length);
int pinion_open_memory_file(const char *name);
int pinion_wait_monotonic(sem_t *semaphore, const struct timespec *deadline);
void pinion_end_with_parent(void);
int pinion_set_user_keeping_ports(uid_t user);
int pinion_usable_processors(void);
void pinion_release_code_pages(void);
void pinion_name_thread(const char *name);
void pinion_set_time_slice(uint64_t nanoseconds);

// A thread-local variable, which Swift cannot declare. BlockPool owns it.
extern _Thread_local void *pinion_thread_slot __attribute__((tls_model("initial-exec")));
static inline void *pinion_thread_value(void) { return pinion_thread_slot; }
static inline void pinion_set_thread_value(void *value) { pinion_thread_slot = value; }
