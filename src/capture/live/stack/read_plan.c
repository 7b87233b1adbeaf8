// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/read_plan.h"

#include "capture/access.h"
#include "capture/registers.h"

// For stacks that share their mapping, as those of goroutines and fibers do.
enum {
    SHALLOW_BYTES = 16 << 10,
    FIRST_DEPTH = 256 << 10,
    DEPTH_GROWTH = 4,
    ROOT_FRAME_BYTES = 256,
};

static void deepen(struct read_plan *plan, uint64_t sample_time)
{
    if (sample_time > plan->deep_until)
        plan->depth = 0;
    // Samples from before the last change say nothing of it.
    if (!plan->depth || sample_time > plan->depth_time) {
        plan->depth = CLAMP(DEPTH_GROWTH * plan->depth, FIRST_DEPTH, READ_BYTES_MAX);
        plan->depth_time = capture_clock_now();
    }
    plan->root = 0;
}

static int position_holding(const struct sample *sample, uint64_t value)
{
    for (int position = 0; position < USER_REGISTER_COUNT; position++)
        if (user_register(sample->registers, position) == value)
            return position;
    return -1;
}

static void add_route(struct read_plan *plan, const struct sample *sample,
                      const struct reach *reach)
{
    // A stack pointer that is kept in a register differs from call to call.
    struct route route = {reach->sp, reach->link,
                          reach->link.load_count ? -1
                                                 : position_holding(sample, reach->link.start)};
    for (struct route *known = plan->routes; known < plan->routes + ROUTES_MAX; known++) {
        if (known->sp == route.sp && known->link.load_count == route.link.load_count) {
            if (known->start_position < 0 || route.start_position >= 0)
                *known = route;
            return;
        }
    }
    plan->routes[plan->route_count++ % ROUTES_MAX] = route;
}

void read_plan_learn(struct read_plan *plan, const struct sample *sample, uint64_t sp,
                     enum unspool_stop stop, const struct reach *reach)
{
    bool is_cut = stop == UNSPOOL_STOP_COPY_TOO_SHORT || stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT;
    uint64_t shallow = reach->stack_start == sp ? cursor_left(&sample->stack) : SHALLOW_BYTES;
    bool is_deep = reach->sp - reach->stack_start > shallow;
    if (is_cut)
        deepen(plan, sample->time);
    else if (stop == UNSPOOL_STOP_OTHER_STACK && reach->has_link)
        add_route(plan, sample, reach);
    else if (stop == UNSPOOL_STOP_ROOT && is_deep)
        plan->root = reach->sp;
    if (is_cut || is_deep)
        plan->deep_until = capture_clock_now() + READ_HOLD_NANOSECONDS;
}

uint64_t read_plan_end(const struct read_plan *plan, struct area area, uint64_t sp, uint64_t time,
                       bool is_sampled_stack)
{
    if (sp >= area.end)
        return sp;
    uint64_t size = area.end - sp;
    if (!area.is_one_stack || size > READ_BYTES_MAX)
        size = MIN(size, time < plan->deep_until ? MAX(plan->depth, SHALLOW_BYTES)
                         : is_sampled_stack      ? 0
                                                 : SHALLOW_BYTES);
    // Stacks do not overlap, so no stack reaches beyond the root of one above it.
    if (plan->root > sp && !area.is_one_stack)
        size = MIN(size, plan->root - sp + ROOT_FRAME_BYTES);
    return sp + size;
}
