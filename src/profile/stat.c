// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/stat.h"

#include "perfdata/order.h"
#include "perfdata/sideband.h"
#include "perfdata/weights.h"

struct fate {
    bool has_exited;
    bool is_miscounted; // what was counted under its tid is not all that it did, or not only
};

struct tallier {
    const struct recording *recording;
    const struct sample_filter *filter;
    struct tally *tally;
    struct machine *machine;
    struct weights weights;
    struct idmap row_by_thread;
    VEC(struct fate) fates; // by thread
    struct coverage coverage;
    struct losses losses;
    VEC(struct losses) losses_by_event;
};

static struct tally_thread *row_of(struct tallier *tallier, int32_t pid, int32_t tid)
{
    struct tally *tally = tallier->tally;
    struct task task = machine_task(tallier->machine, pid, tid);
    uint32_t index = idmap_intern(&tallier->row_by_thread, task.thread, 0, tally->threads.count);
    vec_extend_to(&tally->threads, index + 1);
    struct tally_thread *row = &tally->threads.items[index];
    if (g_strcmp0(row->comm, task.comm) != 0) {
        g_free(row->comm);
        row->comm = g_strdup(task.comm);
    }
    row->thread = task.thread;
    row->pid = pid;
    row->tid = tid;
    return row;
}

static struct tally_cell *cell_of(struct tallier *tallier, int32_t pid, int32_t tid, uint32_t event)
{
    struct tally_thread *row = row_of(tallier, pid, tid);
    vec_extend_to(&row->cells, event + 1);
    return &row->cells.items[event];
}

static void take_sample(struct tallier *tallier, const struct record *record)
{
    struct sample sample;
    if (!record->event || !sample_parse(record, &sample))
        return;
    weights_update(&tallier->weights, tallier->recording, record->event, &sample);
    sample_span_add(&tallier->tally->recorded, sample.time);
    if (!sample_filter_allows_time(tallier->filter, sample.time))
        return;
    VEC_FOREACH(weight, &tallier->weights.of_sample) {
        struct tally_cell *cell = cell_of(tallier, sample.pid, sample.tid, weight->event->index);
        cell->samples++;
        cell->period_sum += weight->period;
    }
}

// A counter knows nothing of a span of time, and that of off-cpu counts switches.
static bool count_applies(const struct tallier *tallier, const struct count *count)
{
    return count->event < tallier->recording->events.count && count_is_known(count) &&
           !event_is_off_cpu(tallier->recording->events.items[count->event]) &&
           !tallier->filter->start_time && !tallier->filter->end_time;
}

static void add_count(struct tally_cell *cell, const struct count *count)
{
    cell->count += count_estimate(count);
    cell->has_count = true;
    cell->is_scaled |= count_is_scaled(count);
}

// A thread of a command has a row even if it has neither samples nor a count.
static void take_naming(struct tallier *tallier, const struct record *record)
{
    struct comm_record comm;
    struct fork_record fork;
    machine_apply(tallier->machine, record);
    if (!tallier->recording->is_ours || !record->event || !record->event->attr.inherit)
        return;
    if (record->type == PERF_RECORD_COMM && comm_record_parse(record, &comm))
        row_of(tallier, comm.pid, comm.tid);
    else if (record->type == PERF_RECORD_FORK && fork_record_parse(record, &fork))
        row_of(tallier, fork.pid, fork.tid);
}

static struct fate *fate_of(struct tallier *tallier, uint32_t thread)
{
    vec_extend_to(&tallier->fates, thread + 1);
    return &tallier->fates.items[thread];
}

// An exec by another thread ends the main one, and takes over its tid. Counts cannot be split
// there.
static void take_exec(struct tallier *tallier, int32_t pid)
{
    struct fate *main = fate_of(tallier, machine_task(tallier->machine, pid, pid).thread);
    if (!main->has_exited)
        return;
    *main = (struct fate){.is_miscounted = true};
    VEC_FOREACH(row, &tallier->tally->threads) {
        struct fate *fate = fate_of(tallier, row->thread);
        fate->is_miscounted |= row->pid == pid && !fate->has_exited;
    }
}

static void follow_fates(struct tallier *tallier, const struct record *record)
{
    bool is_dropout = coverage_observe(&tallier->coverage, record);
    struct comm_record comm;
    struct fork_record exit;
    if (record->type == PERF_RECORD_COMM && comm_record_parse(record, &comm) && comm.is_exec) {
        take_exec(tallier, comm.pid);
    } else if (record->type == PERF_RECORD_EXIT && fork_record_parse(record, &exit)) {
        struct fate *fate =
            fate_of(tallier, machine_task(tallier->machine, exit.pid, exit.tid).thread);
        fate->has_exited = true;
        fate->is_miscounted |= is_dropout;
    }
}

static void take_record(struct tallier *tallier, const struct record *record)
{
    struct count count;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(tallier, record);
        return;
    }
    follow_fates(tallier, record);
    if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK) {
        take_naming(tallier, record);
    } else if (count_parse(record, &count)) {
        if (count.tid != COUNT_TOTAL && count_applies(tallier, &count))
            add_count(cell_of(tallier, count.pid, count.tid, count.event), &count);
    } else if (record->event) {
        vec_extend_to(&tallier->losses_by_event, record->event->index + 1);
        losses_observe(&tallier->losses_by_event.items[record->event->index], record);
        losses_observe(&tallier->losses, record);
    }
}

static void drop_false_counts(struct tallier *tallier)
{
    VEC_FOREACH(row, &tallier->tally->threads) {
        if (!fate_of(tallier, row->thread)->is_miscounted)
            continue;
        VEC_FOREACH(cell, &row->cells)
            *cell = (struct tally_cell){.samples = cell->samples, .period_sum = cell->period_sum};
    }
}

static void thread_clear(struct tally_thread *thread)
{
    g_free(thread->comm);
    vec_free(&thread->cells);
}

static int compare_threads(const void *left, const void *right)
{
    const struct tally_thread *first = left, *second = right;
    return COMPARE(first->pid, second->pid) ?: COMPARE(first->tid, second->tid);
}

// Returns whether all were kept.
static bool choose_threads(struct tally *tally, const struct sample_filter *filter)
{
    size_t kept = 0, count = tally->threads.count;
    VEC_FOREACH(thread, &tally->threads) {
        struct task task = {.pid = thread->pid, .tid = thread->tid, .comm = thread->comm};
        if (sample_filter_allows_task(filter, &task))
            tally->threads.items[kept++] = *thread;
        else
            thread_clear(thread);
    }
    tally->threads.count = kept;
    vec_sort(&tally->threads, compare_threads);
    return kept == count;
}

// A ring's LOST record names any of its events, so the kernel's figures for each are better.
static uint64_t lost_by(const struct tallier *tallier, uint32_t event)
{
    if (tallier->coverage.lost && tallier->coverage.lost >= losses_samples(&tallier->losses))
        return coverage_total(&tallier->coverage, event).lost;
    if (event >= tallier->losses_by_event.count)
        return 0;
    const struct losses *losses = &tallier->losses_by_event.items[event];
    return tallier->losses.by_event >= tallier->losses.in_rings ? losses->by_event
                                                                : losses->in_rings;
}

static void add_column(struct tallier *tallier, const struct event *event, bool has_all_threads)
{
    struct tally *tally = tallier->tally;
    struct tally_event column = {.event = event, .lost = lost_by(tallier, event->index)};
    struct tally_cell *total = &column.total;
    // Rows add up to a whole if they were picked, and not if the recording was cut short.
    total->has_count = !has_all_threads && tally->threads.count;
    VEC_FOREACH(thread, &tally->threads) {
        struct tally_cell cell = tally_cell_of(thread, &column);
        total->samples += cell.samples;
        total->period_sum += cell.period_sum;
        total->count += has_all_threads ? 0 : cell.count;
        total->has_count &= cell.has_count;
        total->is_scaled |= !has_all_threads && cell.is_scaled;
        column.has_thread_counts |= cell.has_count;
    }
    struct count count = coverage_total(&tallier->coverage, event->index);
    if (has_all_threads && count.tid == COUNT_TOTAL && count_applies(tallier, &count) &&
        !tallier->coverage.dropouts.count)
        add_count(total, &count);
    vec_push(&tally->events, column);
}

static struct error *finish(struct tallier *tallier, const char *wanted)
{
    dropouts_warn(&tallier->coverage.dropouts);
    drop_false_counts(tallier);
    bool has_all_threads = choose_threads(tallier->tally, tallier->filter);
    uint32_t picked = 0;
    if (wanted)
        TRY(recording_pick_event(tallier->recording, wanted, &picked));
    VEC_FOREACH(event, &tallier->recording->events) {
        if (!wanted || (*event)->index == picked)
            add_column(tallier, *event, has_all_threads);
    }
    return NULL;
}

static void tallier_clear(struct tallier *tallier)
{
    weights_clear(&tallier->weights);
    idmap_clear(&tallier->row_by_thread);
    vec_free(&tallier->fates);
    coverage_clear(&tallier->coverage);
    vec_free(&tallier->losses_by_event);
}

struct error *tally_load(struct source *source, const struct load_options *options,
                         struct tally **result)
{
    OWNED(tally) *tally = g_new0(struct tally, 1);
    OWNED(binaries) *binaries = binaries_new(&(struct binaries_options){0});
    OWNED(machine) *machine = machine_new(source->recording, binaries);
    CLEANUP(order_clear) struct order order = {.source = source};
    CLEANUP(tallier_clear)
    struct tallier tallier = {.recording = source->recording,
                              .filter = &options->filter,
                              .tally = tally,
                              .machine = machine};
    for (;;) {
        struct record record;
        TRY(order_next(&order, &record));
        if (!record.bytes)
            break;
        take_record(&tallier, &record);
        block_release(record.block);
    }
    TRY(finish(&tallier, options->event));
    *result = g_steal_pointer(&tally);
    return NULL;
}

void tally_free(struct tally *tally)
{
    VEC_FOREACH(thread, &tally->threads)
        thread_clear(thread);
    vec_free(&tally->threads);
    vec_free(&tally->events);
    g_free(tally);
}
