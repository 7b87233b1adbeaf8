// SPDX-License-Identifier: GPL-3.0-or-later
// Gives a walk the generated code of its sample's process, and what is known of that code's frames.
#pragma once

#include "process/jit_runtime.h"
#include "process/live_target.h"
#include "stacks/pipeline.h"

// Serves one thread. Start with it zeroed, but for the targets.
struct generated_code {
    struct live_target *target; // is asked where a process has no notes of its code; or NULL
    struct live_target *dumps;  // has the CFI of generated code; or NULL
    const struct unwound *unwound;
    struct unspool_piece in_trailer;
    bool is_contested, gives_rivals;
    struct known_runtime {
        const struct space *space;
        enum jit_runtime runtime;
    } runtimes[251]; // a cache
    VEC(uint64_t) addresses;
    VEC(uint8_t) methods;
};

void generated_code_clear(struct generated_code *code);

// Completes `state`, which then points into `code` until the next call.
void generated_code_describe(struct generated_code *code, const struct unwound *unwound,
                             struct unspool_sample *state);

// For a walk that has read code which may have changed since the sample. Walks again with the code
// as it was before, and cuts the trace where the two differ. Returns why the trace now ends.
enum unspool_stop generated_code_confirm(struct generated_code *code, const struct engine *engine,
                                         void *engine_state, const struct unspool_sample *state,
                                         struct unspool_trace *trace, enum unspool_stop stop);
