// SPDX-License-Identifier: GPL-3.0-or-later
// A sample's user registers and stack, as libunspool wants them.
#pragma once

#include "perfdata/sample.h"
#include "unwind/unspool.h"

enum cpu_family {
    CPU_X86,
    CPU_ARM64,
    CPU_UNSUPPORTED,
};

enum cpu_family cpu_family_of(const struct recording *recording);

// Returns UNSPOOL_STOP_ROOT if `state` can be unwound, or else why not. Sets its `ip` if it can.
enum unspool_stop user_state_read(enum cpu_family family, const struct record *record,
                                  const struct sample *sample, struct unspool_sample *state);
