// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/off_cpu.h"

#include "base/bytes.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"

// The kernel writes the sample, then a switch out, and later a switch in. Any of them can be lost.
enum absence_state {
    RUNNING,
    SAMPLED,
    AWAY,
    EXITED, // its last switch has no return
};

struct absence {
    int32_t tid;
    enum absence_state state;
    uint64_t exit_number; // if it has exited
    uint16_t time_offset, period_offset;
    bool was_preempted;
    uint64_t start;
    GByteArray *held;
};

enum {
    EXITS_REMEMBERED = 4096 // at least; a thread switches for the last time soon after its exit
};

static struct absence *absence_of(struct off_cpu *off_cpu, int32_t tid)
{
    uint32_t index = idmap_intern(&off_cpu->by_tid, (uint32_t)tid, 0, off_cpu->absences.count);
    if (index == off_cpu->absences.count)
        vec_push(&off_cpu->absences, (struct absence){.tid = tid});
    return &off_cpu->absences.items[index];
}

GByteArray *off_cpu_hold(struct off_cpu *off_cpu, const struct sample *sample)
{
    struct absence *absence = absence_of(off_cpu, sample->tid);
    if (sample->tid <= 0 || absence->state == EXITED)
        return NULL;
    *absence = (struct absence){.tid = sample->tid,
                                .state = SAMPLED,
                                .time_offset = sample->time_offset,
                                .period_offset = sample->period_offset,
                                .start = sample->time,
                                .held = absence->held ?: g_byte_array_new()};
    return g_byte_array_set_size(absence->held, 0);
}

static void release(const struct absence *absence, uint64_t now, GByteArray *records)
{
    uint64_t period = now - MIN(now, absence->start);
    struct cursor held = cursor_over(absence->held->data, absence->held->len);
    for (struct record record; record_parse(&held, NULL, &record);) {
        struct note note;
        if (note_parse(&record, &note)) {
            note_append(records, note.kind, note.time ? now : 0, note.payload.at,
                        cursor_left(&note.payload));
            continue;
        }
        size_t start = record_begin(
            records, record.type,
            record.misc | (absence->was_preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0));
        struct cursor body = record_body(&record);
        bytes_put(records, body.at, cursor_left(&body));
        record_end(records, start);
        memcpy(records->data + start + absence->period_offset, &period, sizeof period);
        memcpy(records->data + start + absence->time_offset, &now, sizeof now);
    }
}

static void observe_switch(struct off_cpu *off_cpu, const struct record *record,
                           GByteArray *records)
{
    struct absence *absence = absence_of(off_cpu, record_thread(record).tid);
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (!is_out && absence->state == AWAY)
        release(absence, record->time, records);
    if (absence->state != EXITED)
        absence->state = is_out && absence->state == SAMPLED ? AWAY : RUNNING;
    absence->was_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

static void reset(struct absence *absence, enum absence_state state)
{
    g_clear_pointer(&absence->held, g_byte_array_unref);
    absence->state = state;
}

static void forget_old_exits(struct off_cpu *off_cpu)
{
    idmap_clear(&off_cpu->by_tid);
    size_t kept = 0;
    VEC_FOREACH(absence, &off_cpu->absences) {
        if (absence->state == EXITED && off_cpu->exits - absence->exit_number >= EXITS_REMEMBERED)
            continue;
        idmap_intern(&off_cpu->by_tid, (uint32_t)absence->tid, 0, kept);
        off_cpu->absences.items[kept++] = *absence;
    }
    off_cpu->absences.count = kept;
}

static void observe_exit(struct off_cpu *off_cpu, int32_t tid)
{
    struct absence *absence = absence_of(off_cpu, tid);
    reset(absence, EXITED);
    absence->exit_number = ++off_cpu->exits;
    if (off_cpu->exits % EXITS_REMEMBERED == 0)
        forget_old_exits(off_cpu);
}

bool off_cpu_observe(struct off_cpu *off_cpu, const struct record *record, GByteArray *records)
{
    struct fork_record task;
    struct comm_record comm;
    off_cpu->last_time = MAX(off_cpu->last_time, record->time);
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        observe_switch(off_cpu, record, records);
        return true;
    case PERF_RECORD_FORK:
        if (fork_record_parse(record, &task))
            reset(absence_of(off_cpu, task.tid), RUNNING);
        return false;
    case PERF_RECORD_EXIT:
        if (fork_record_parse(record, &task))
            observe_exit(off_cpu, task.tid);
        return false;
    case PERF_RECORD_COMM: // a thread that calls exec takes over the main thread's tid
        if (comm_record_parse(record, &comm) && comm.is_exec)
            reset(absence_of(off_cpu, comm.tid), RUNNING);
        return false;
    default:
        return false;
    }
}

void off_cpu_finish(struct off_cpu *off_cpu, GByteArray *records)
{
    VEC_FOREACH(absence, &off_cpu->absences) {
        if (absence->state == AWAY)
            release(absence, off_cpu->last_time, records);
    }
}

void off_cpu_clear(struct off_cpu *off_cpu)
{
    VEC_FOREACH(absence, &off_cpu->absences)
        reset(absence, RUNNING);
    vec_free(&off_cpu->absences);
    idmap_clear(&off_cpu->by_tid);
}
