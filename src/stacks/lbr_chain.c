// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/lbr_chain.h"

#include "unwind/walk/lbr_check.h"

enum {
    MOST_CALLS = 1024 // processors keep 64 at most, but perf can make longer stacks from a trace
};

enum unspool_stop lbr_chain_read(struct unspool_walker *walker, const struct unspool_space *space,
                                 const struct record *record, const struct sample *sample,
                                 uint64_t user_ip, bool is_precise, struct unspool_trace *trace)
{
    struct lbr_call calls[MOST_CALLS];
    struct lbr_stack stack = {user_ip, is_precise, .calls = calls};
    struct cursor entries = sample_branches(record, sample);
    while (cursor_left(&entries) && stack.count < MOST_CALLS) {
        struct cursor entry = cursor_split(&entries, BRANCH_ENTRY_SIZE);
        uint64_t from = cursor_u64(&entry), to = cursor_u64(&entry);
        if (!from)
            break;
        // The kernel's own chain has its calls.
        if (!address_is_kernels(from))
            calls[stack.count++] = (struct lbr_call){from, to};
    }
    if (!user_ip && !stack.count) {
        trace->count = 0;
        return UNSPOOL_STOP_NO_REGISTERS;
    }
    stack.ip = user_ip ?: calls[0].to;
    return lbr_check(walker, space, &stack, trace);
}
