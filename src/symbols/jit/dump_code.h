// SPDX-License-Identifier: GPL-3.0-or-later
// A jitdump file holds the bytes of each function, and may hold its CFI. This gives the CFI to any
// walk, and the bytes to those of a recording by perf, which has none of its own.
#pragma once

#include "process/live_target.h"

struct dump_code;

// Borrows the arguments. `symfs` may be NULL.
struct dump_code *dump_code_new(const struct recording *recording, const char *symfs, bool is_live);
void dump_code_free(struct dump_code *code);
struct live_target *dump_code_target(struct dump_code *code);
