// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/count/counting.h"

struct counted_thread *counting_known_thread(const struct family_counter *counter, int32_t tid)
{
    return g_hash_table_lookup(counter->threads, GINT_TO_POINTER(tid));
}

struct counted_thread *counting_find_thread(struct family_counter *counter, int32_t pid,
                                            int32_t tid)
{
    struct counted_thread *thread = counting_known_thread(counter, tid);
    if (!thread) {
        thread = g_new(struct counted_thread, 1);
        *thread = (struct counted_thread){
            .count = {.event = counter->event, .pid = pid, .tid = tid}, .fd = -1};
        g_hash_table_insert(counter->threads, GINT_TO_POINTER(tid), thread);
    }
    return thread;
}

void counting_append(GByteArray *notes, const struct event_spec *spec, struct count count)
{
    if (event_needs_pmu(&spec->attr) && !event_can_share(spec))
        count.flags |= COUNT_HIDES_SHARING;
    count_append(notes, capture_clock_now(), &count);
}

void counting_note_thread(struct family_counter *counter, struct counted_thread *thread)
{
    counting_append(counter->notes, counter->spec, thread->count);
    count_add(&counter->exited, &thread->count);
    counter->exits++;
    g_hash_table_remove(counter->threads, GINT_TO_POINTER(thread->count.tid));
}

struct perf_event_attr counting_attr(const struct event_spec *spec)
{
    struct perf_event_attr attr = access_counting(&spec->attr);
    if (event_can_share(spec))
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return attr;
}

void counting_add_reading(struct count *count, struct cursor reading)
{
    count->value += cursor_u64(&reading);
    uint64_t time_enabled = cursor_u64(&reading);
    count->time_enabled = MAX(count->time_enabled, time_enabled);
    count->time_running += cursor_u64(&reading);
}

void counting_read(int fd, struct count *count)
{
    uint64_t words[3];
    ssize_t size = read(fd, words, sizeof words);
    counting_add_reading(count, cursor_over(words, MAX(size, 0)));
}

struct count counting_read_parts(const struct family_counter *counter)
{
    struct count sum = {0};
    VEC_FOREACH(part, &counter->parts)
        counting_read(part->fd, &sum);
    return sum;
}

// A twin goes on counting while the kernel throttles the sampled event. But if it has no times, it
// is good only as long as that event's show that there were counters enough.
void counting_improve_total(const struct family_counter *counter, const struct count *sum,
                            struct count *total)
{
    if (event_can_share(counter->spec)) {
        total->time_enabled = sum->time_enabled;
        total->time_running = sum->time_running;
    } else if (event_needs_pmu(&counter->spec->attr) && !count_is_exact(total)) {
        return;
    }
    total->value = sum->value;
    total->flags &= ~COUNT_STOPS_IF_THROTTLED;
}
