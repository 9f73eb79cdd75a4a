// The Public Suffix List.
#pragma once

#include <libpsl.h>
