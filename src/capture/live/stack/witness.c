// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel writes this ring backwards and over its old records, so the newest is at the head.
#include "capture/live/stack/witness.h"

#include "capture/access.h"
#include "capture/registers.h"

#include <stdatomic.h>
#include <sys/mman.h>

size_t witness_locked_bytes(void)
{
    return 2 * (size_t)getpagesize();
}

bool witness_open(struct witness *witness, int32_t tid, bool sees_kernel)
{
    struct perf_event_attr attr = access_dummy();
    attr.disabled = false;
    attr.context_switch = attr.sample_id_all = attr.write_backward = true;
    attr.sample_type = PERF_SAMPLE_TIME;
    if (sees_kernel) {
        attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        attr.exclude_kernel = false;
        attr.sample_period = 1;
        attr.sample_type |= PERF_SAMPLE_REGS_USER;
        attr.sample_regs_user = USER_REGISTERS;
    }
    OWNED_FD fd = access_open(&attr, tid, -1, -1);
    void *map =
        fd < 0 ? MAP_FAILED : mmap(NULL, witness_locked_bytes(), PROT_READ, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return false;
    witness->ring = (struct ring){fd_steal(&fd), -1, map, getpagesize()};
    return true;
}

void witness_close(struct witness *witness)
{
    ring_close(&witness->ring);
}

struct testimony {
    const struct ring *ring;
    uint64_t position;
    struct record record;
    struct cursor body; // after the time
    uint8_t scratch[512];
};

static bool take_older(struct testimony *testimony)
{
    struct record *record = &testimony->record;
    if (!ring_record_at(testimony->ring, testimony->position,
                        testimony->position + sizeof testimony->scratch, testimony->scratch,
                        record))
        return false;
    testimony->position += record->size;
    testimony->body = record_body(record);
    record->time = cursor_u64(&testimony->body);
    return true;
}

static bool is_switch(const struct record *record, bool is_out)
{
    return record->type == PERF_RECORD_SWITCH &&
           !(record->misc & PERF_RECORD_MISC_SWITCH_OUT) != is_out;
}

// A system call that the sample fell in may have stored its result by now.
static bool registers_are_equal(struct cursor at_switch, struct cursor sampled, bool in_kernel)
{
    for (unsigned position = 0; position < USER_REGISTER_COUNT; position++) {
        if (cursor_u64(&at_switch) != cursor_u64(&sampled) &&
            !(in_kernel && position == RESULT_POSITION))
            return false;
    }
    return true;
}

bool witness_find_departure(const struct witness *witness, const struct record *record,
                            const struct sample *sample, struct departure *departure)
{
    struct testimony testimony = {&witness->ring, .position = ring_head(&witness->ring)};
    const struct record *seen = &testimony.record;
    *departure = (struct departure){.head = testimony.position};
    if (!take_older(&testimony) || !is_switch(seen, true) || seen->time < sample->time)
        return false;
    departure->time = seen->time;
    departure->was_preempted = seen->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    if (!take_older(&testimony))
        return false;
    if (seen->type == PERF_RECORD_SAMPLE) {
        bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
        // A precise event's registers are from before the interrupt.
        if (cursor_u64(&testimony.body) && !record->event->attr.precise_ip)
            departure->registers = registers_are_equal(testimony.body, sample->registers, in_kernel)
                                       ? REGISTERS_EQUAL
                                       : REGISTERS_CHANGED;
        if (!take_older(&testimony))
            return false;
    }
    return is_switch(seen, false) && seen->time <= sample->time;
}

bool witness_saw_nothing_since(const struct witness *witness, const struct departure *departure)
{
    atomic_thread_fence(memory_order_acquire); // what was read comes before this look
    return ring_head(&witness->ring) == departure->head;
}
