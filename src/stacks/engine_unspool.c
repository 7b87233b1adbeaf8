// SPDX-License-Identifier: GPL-3.0-or-later
// Our own engine.
#include "stacks/engine.h"

#include <glib.h>

struct state {
    struct modules *modules;
    struct unspool_walker *walker;
};

static void *create(struct modules *modules)
{
    struct state state = {modules, unspool_walker_new()};
    if (!state.walker)
        g_error("out of memory");
    return g_memdup2(&state, sizeof state);
}

static void destroy(void *context)
{
    struct state *state = context;
    unspool_walker_free(state->walker);
    g_free(state);
}

static enum unspool_stop walk(void *context, const struct space *space,
                              const struct unspool_sample *sample, struct unspool_trace *trace)
{
    struct state *state = context;
    struct module_space mapped;
    module_space_init(&mapped, state->modules, space);
    return unspool_walk(state->walker, &mapped.view, sample, trace);
}

static enum unspool_stop walk_further(void *context, const struct space *space,
                                      const struct unspool_sample *sample,
                                      struct unspool_trace *trace, struct reach *reach)
{
    struct state *state = context;
    struct module_space mapped;
    module_space_init(&mapped, state->modules, space);
    return walk_with_reach(state->walker, &mapped.view, sample, trace, reach);
}

static void prefetch(void *context, const struct space *space, const struct unspool_sample *sample)
{
    struct state *state = context;
    struct module_space mapped;
    module_space_init(&mapped, state->modules, space);
    unspool_prefetch(state->walker, &mapped.view, sample);
}

const struct engine engine_unspool = {
    "unspool", create, destroy, walk, prefetch, walk_further, .is_thread_safe = true};
