// Libraries for the text of lists: international names, regular expressions and gzip.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#define ZLIB_CONST

#include <idn2.h>
#include <pcre2.h>
#include <zlib.h>
