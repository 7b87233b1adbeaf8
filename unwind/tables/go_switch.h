// SPDX-License-Identifier: LGPL-3.0-or-later
// Rules for the functions of Go's runtime that move to another stack, such as systemstack and
// asmcgocall. Go's table says only that they do. Their code says how they get back, whatever the
// layout of the runtime's structs in that release.
#pragma once

#include "unwind/tables/go.h"

// False unless the code shows where the function's return address is. `rule` is zeroed.
bool go_switch_find_rule(const struct go_table *go, const struct arch *arch,
                         const struct code *code, const struct go_function *function,
                         uint64_t address, struct rule *rule);
