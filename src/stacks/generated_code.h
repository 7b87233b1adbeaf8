// SPDX-License-Identifier: GPL-3.0-or-later
// What a sample and its process show of generated code, as libunspool wants it.
#pragma once

#include "perfdata/code_trailer.h"
#include "process/jit_runtime.h"
#include "unwind/unspool.h"

// Serves one thread. Start with it zeroed.
struct generated_code {
    struct unspool_piece pieces[CODE_TRAILER_MAX_PIECES];
    struct known_runtime {
        const struct space *space;
        enum jit_runtime runtime;
    } runtimes[251]; // a cache
};

// Completes `state`, which then points into `code` until the next call.
void generated_code_describe(struct generated_code *code, const struct space *space,
                             const struct sample *sample, struct unspool_sample *state);
