// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/plan_reading.h"

#include "capture/registers.h"
#include "perfdata/stack_notes.h"

// Whether the route's frame may be on this part of a stack now.
static bool applies(const struct plan_reading *reading, const struct route *route, uint64_t start,
                    uint64_t end)
{
    uint64_t word;
    return route->sp >= start && route->sp < end &&
           (!sampled_word(reading->sample, reading->sp, route->pc_slot, route->link.word_size,
                          &word) ||
            word == route->pc);
}

bool plan_reading_prepare(struct plan_reading *reading)
{
    const struct sample *sample = reading->sample;
    uint64_t sp = reading->sp = user_register(sample->registers, SP_POSITION);
    struct area area = thread_memory_area(reading->memory, sp);
    reading->copy_end = sp + cursor_left(&sample->stack);
    reading->end =
        MAX(read_plan_end(reading->plan, area, sp, sample->time, true), reading->copy_end);
    // The copy runs on into whatever follows a short stack, and other threads may be at work there.
    reading->compared_end = reading->end > reading->copy_end ? reading->copy_end : sp;
    bool is_needed = reading->end > reading->copy_end;
    for (size_t i = 0; i < ROUTES_MAX; i++) {
        const struct route *route = &reading->plan->routes[i];
        if (applies(reading, route, sp, MIN(reading->end, area.end))) {
            reading->compared_end = CLAMP(route->sp, reading->compared_end, reading->copy_end);
            is_needed = true;
        }
    }
    return is_needed;
}

// Without this, a walk could not tell the top of a stack from the end of a read.
static void note_hole(const struct plan_reading *reading, uint64_t address)
{
    stack_note_reserve(reading->notes, reading->sample->time, reading->sample->tid, address, 0);
}

static bool read_run(void *context, uint64_t start, uint64_t end, bool meets_hole)
{
    const struct plan_reading *reading = context;
    for (size_t size; start < end && reading->notes->len < READ_BYTES_MAX; start += size) {
        size = MIN(end - start, STACK_NOTE_BYTES_MAX);
        uint8_t *room = stack_note_reserve(reading->notes, reading->sample->time,
                                           reading->sample->tid, start, size);
        if (!thread_memory_read(reading->memory, start, room, size))
            return false;
    }
    if (start == end && (meets_hole || end == thread_memory_area(reading->memory, end - 1).end))
        note_hole(reading, end);
    return true;
}

// A page that is not resident holds no return address, and reading it would take a fault from the
// thread. The notes are unchanged on failure.
static bool read_range(struct plan_reading *reading, uint64_t start, uint64_t end)
{
    size_t before = reading->notes->len;
    bool is_read = thread_memory_visit_resident(reading->memory, start, end, read_run, reading);
    if (!is_read)
        g_byte_array_set_size(reading->notes, before);
    return is_read;
}

static bool load_word(void *context, uint64_t address, size_t size, uint64_t *word)
{
    struct plan_reading *reading = context;
    if (sampled_word(reading->sample, reading->sp, address, size, word))
        return true;
    size_t before = reading->notes->len;
    if (address % size || !thread_memory_area(reading->memory, address).end ||
        !read_range(reading, address, address + size) || reading->notes->len == before)
        return false;
    struct cursor added = cursor_over(reading->notes->data + before, reading->notes->len - before);
    struct record record;
    struct stack_note note;
    if (!record_parse(&added, NULL, &record) || !stack_note_parse(&record, &note))
        return false;
    cursor_copy(&note.bytes, word, size);
    return true;
}

// A route may be out of date. What it leads to is the thread's memory all the same, and the walk
// uses only what its own rules ask for. `unused` has a bit for each route.
// NOLINTNEXTLINE(misc-no-recursion): each call takes one of a few routes
static void follow_routes(struct plan_reading *reading, uint64_t start, uint64_t end,
                          unsigned *unused)
{
    for (size_t i = 0; i < ROUTES_MAX; i++) {
        struct route route = reading->plan->routes[i];
        if (!(*unused >> i & 1) || !applies(reading, &route, start, end))
            continue;
        *unused &= ~(1U << i);
        if (route.start_position >= 0)
            route.link.start = user_register(reading->sample->registers, route.start_position);
        uint64_t sp;
        if (!stack_link_follow(&route.link, load_word, reading, &sp))
            continue;
        uint64_t top = read_plan_end(reading->plan, thread_memory_area(reading->memory, sp), sp,
                                     reading->sample->time, false);
        if (read_range(reading, sp, top))
            follow_routes(reading, sp, top, unused);
    }
}

bool plan_reading_run(struct plan_reading *reading, GByteArray *notes)
{
    reading->notes = notes;
    if (reading->end > reading->copy_end && !read_range(reading, reading->copy_end, reading->end))
        return false;
    follow_routes(reading, reading->sp, reading->end, &(unsigned){~0U});
    if (notes->len && !sample_has_full_copy(reading->sample))
        note_hole(reading, reading->copy_end);
    return true;
}

bool plan_reading_confirm(const struct plan_reading *reading, uint8_t *scratch)
{
    size_t size = reading->compared_end - reading->sp;
    return thread_memory_read(reading->memory, reading->sp, scratch, size) &&
           memcmp(scratch, reading->sample->stack.at, size) == 0;
}
