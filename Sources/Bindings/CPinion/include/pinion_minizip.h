#pragma once

// As in pinion_text.h, or the two would see different zlibs.
#define ZLIB_CONST

#include <minizip/unzip.h>
