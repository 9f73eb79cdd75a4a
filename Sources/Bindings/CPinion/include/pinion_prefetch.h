// A compiler builtin that Swift does not offer.
#pragma once

static inline void pinion_prefetch(const void *address) { __builtin_prefetch(address); }
