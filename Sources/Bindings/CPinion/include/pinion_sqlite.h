#pragma once

#include <sqlite3.h>

// Swift cannot call a variadic function.
static inline int pinion_sqlite_switch(sqlite3 *connection, int option, int value) {
  return sqlite3_db_config(connection, option, value, (int *)0);
}
