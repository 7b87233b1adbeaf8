// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/read_plan.h"

#include "capture/access.h"
#include "capture/registers.h"

// For stacks that share their mapping, as those of goroutines and fibers do.
enum {
    SHALLOW_BYTES = 16 << 10,
    FIRST_DEPTH = 256 << 10,
    DEPTH_GROWTH = 4,
    ABOVE_ROOT_BYTES = 4 << 10, // its frame, and the words that show a fiber to have no caller
};

enum {
    CALLEE_BYTES = 512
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

// The nearest beneath a frame, or 0.
static uint64_t slot_holding(const struct sample *sample, uint64_t sp, const struct reach *reach,
                             uint64_t value)
{
    const size_t size = reach->link.word_size;
    for (size_t distance = size; distance <= CALLEE_BYTES; distance += size) {
        uint64_t word;
        if (sampled_word(sample, sp, reach->sp - distance, size, &word) && word == value)
            return reach->sp - distance;
    }
    return 0;
}

static struct route route_of(const struct sample *sample, uint64_t sp, const struct reach *reach)
{
    struct route route = {reach->sp, reach->pc, slot_holding(sample, sp, reach, reach->pc),
                          reach->link, -1};
    if (route.link.load_count)
        return route;
    // A stack pointer that is kept in a register differs from call to call. It is still there, or
    // a callee has saved it.
    route.start_position = position_holding(sample, route.link.start);
    uint64_t slot =
        route.start_position < 0 ? slot_holding(sample, sp, reach, route.link.start) : 0;
    if (slot) {
        route.link.start = slot;
        route.link.load_count = 1;
    }
    return route;
}

static void add_route(struct read_plan *plan, struct route route)
{
    struct route *known = plan->routes, *end = known + ROUTES_MAX;
    while (known < end && !(known->sp == route.sp && known->pc == route.pc &&
                            known->link.load_count == route.link.load_count))
        known++;
    *(known < end ? known : &plan->routes[plan->route_count++ % ROUTES_MAX]) = route;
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
        add_route(plan, route_of(sample, sp, reach));
    else if (stop == UNSPOOL_STOP_ROOT && is_deep)
        plan->root = reach->sp;
    if (stop == UNSPOOL_STOP_TOO_DEEP && is_deep) {
        plan->useful_depth = 2 * (reach->sp - reach->stack_start);
        plan->useful_until = sample->time + READ_HOLD_NANOSECONDS;
    } else if (is_cut && reach->frames_in_copy != SIZE_MAX) { // although it was read
        plan->useful_until = 0;
    }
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
    if (time < plan->useful_until)
        size = MIN(size, plan->useful_depth);
    // Stacks do not overlap, so no stack reaches beyond the root of one above it.
    if (plan->root > sp && !area.is_one_stack)
        size = MIN(size, plan->root - sp + ABOVE_ROOT_BYTES);
    return sp + size;
}
