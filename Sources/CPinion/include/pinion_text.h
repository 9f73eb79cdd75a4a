#pragma once

#include <idn2.h>
#include <zlib.h>
