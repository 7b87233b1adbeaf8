// SPDX-License-Identifier: GPL-3.0-or-later
// Counts made of one tiny sample for each occurrence of the event.
#include "capture/count/counting.h"
#include "perfdata/sideband.h"

static void prepare(struct perf_event_attr *attr)
{
    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;
    attr->task = true;
}

static void take(struct family_counter *counter, const struct record *record)
{
    struct fork_record task;
    if (record->type == PERF_RECORD_SAMPLE) {
        struct cursor body = record_body(record);
        int32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
        counting_find_thread(counter, pid, tid)->count.value += cursor_u64(&body);
    } else if (record->type == PERF_RECORD_EXIT && fork_record_parse(record, &task)) {
        counting_find_thread(counter, task.pid, task.tid);
        vec_push(&counter->leaving, task.tid);
    } else if (record->type == PERF_RECORD_FORK && fork_record_parse(record, &task)) {
        counting_find_thread(counter, task.pid, task.tid);
    } else {
        counter->has_overflowed = true; // LOST or THROTTLE
    }
}

// When an exit is read, the thread's last samples may still wait in the ring of another CPU.
static void settle(struct family_counter *counter)
{
    number_list *leaving = &counter->leaving;
    for (size_t i = 0; i < leaving->count; i++) {
        struct counted_thread *thread = counting_known_thread(counter, leaving->items[i]);
        if (i >= counter->left_earlier)
            leaving->items[i - counter->left_earlier] = leaving->items[i];
        else if (thread && !counter->has_overflowed)
            counting_note_thread(counter, thread);
    }
    leaving->count -= counter->left_earlier;
    counter->left_earlier = leaving->count;
}

static void finish(struct family_counter *counter, uint64_t forks G_GNUC_UNUSED,
                   struct count *total)
{
    total->value = counting_read_parts(counter).value;
    g_autoptr(GList) threads = g_hash_table_get_values(counter->threads);
    for (GList *item = threads; item && !counter->has_overflowed; item = item->next)
        counting_note_thread(counter, item->data);
}

const struct counting counting_each = {
    .prepare = prepare, .take = take, .settle = settle, .finish = finish};
