#pragma once

#include <plist/plist.h>

// From libplist 2.3 the name is a macro, which Swift does not import.
static const plist_type pinion_plist_integer = PLIST_UINT;
