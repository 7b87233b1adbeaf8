// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/stat.h"

#include "perfdata/sideband.h"
#include "perfdata/weights.h"

struct fate {
    bool has_exited;
    bool is_miscounted; // what was counted under its tid is not all that it did, or not only
};

struct stat_sink {
    const struct recording *recording;
    const struct sample_filter *filter;
    struct stat_table *stats;
    struct weights weights;
    struct idmap row_by_thread;
    VEC(struct fate) fates; // by thread
    struct coverage coverage;
    struct losses losses;
    VEC(struct losses) losses_by_event;
};

static struct stat_thread *row_of(struct stat_sink *sink, const struct task *task, uint64_t time)
{
    struct stat_table *stats = sink->stats;
    uint32_t index = idmap_intern(&sink->row_by_thread, task->thread, 0, stats->threads.count);
    vec_extend_to(&stats->threads, index + 1);
    struct stat_thread *row = &stats->threads.items[index];
    // A sample that has waited for its chain comes after later records.
    if (time >= row->named_at && g_strcmp0(row->comm, task->comm) != 0) {
        g_free(row->comm);
        row->comm = g_strdup(task->comm);
    }
    row->named_at = MAX(row->named_at, time);
    row->thread = task->thread;
    row->pid = task->pid;
    row->tid = task->tid;
    return row;
}

static struct stat_cell *cell_of(struct stat_thread *row, uint32_t event)
{
    vec_extend_to(&row->cells, event + 1);
    return &row->cells.items[event];
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct stat_sink *sink = context;
    const struct sample *sample = &unwound->sample;
    weights_update(&sink->weights, sink->recording, unwound->record->event, sample);
    sample_span_add(&sink->stats->recorded, sample->time);
    if (!sample_filter_allows_time(sink->filter, sample->time))
        return NULL;
    VEC_FOREACH(weight, &sink->weights.of_sample) {
        struct stat_cell *cell =
            cell_of(row_of(sink, &unwound->task, sample->time), weight->event->index);
        cell->samples++;
        cell->period_sum += weight->period;
    }
    return NULL;
}

// A counter knows nothing of a span of time, and that of off-cpu counts switches.
static bool count_applies(const struct stat_sink *sink, const struct count *count)
{
    return count->event < sink->recording->events.count && count_is_known(count) &&
           !event_is_off_cpu(sink->recording->events.items[count->event]) &&
           !sink->filter->start_time && !sink->filter->end_time;
}

static void add_count(struct stat_cell *cell, const struct count *count)
{
    cell->count += count_estimate(count);
    cell->has_count = true;
    cell->is_scaled |= count_is_scaled(count);
    cell->hides_sharing |= count->flags & COUNT_HIDES_SHARING;
}

static struct fate *fate_of(struct stat_sink *sink, uint32_t thread)
{
    vec_extend_to(&sink->fates, thread + 1);
    return &sink->fates.items[thread];
}

// An exec by another thread ends the main one, and takes over its tid. Counts cannot be split
// there.
static void take_exec(struct stat_sink *sink, const struct task *task)
{
    struct fate *main = fate_of(sink, task->thread);
    if (!main->has_exited)
        return;
    *main = (struct fate){.is_miscounted = true};
    VEC_FOREACH(row, &sink->stats->threads) {
        struct fate *fate = fate_of(sink, row->thread);
        fate->is_miscounted |= row->pid == task->pid && !fate->has_exited;
    }
}

static void follow_thread(struct stat_sink *sink, const struct record *record,
                          const struct task *task, bool is_detached)
{
    struct count count;
    if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        take_exec(sink, task);
    if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK) {
        // A thread of a command has a row even if it has neither samples nor a count.
        if (sink->recording->is_ours && record->event && record->event->attr.inherit)
            row_of(sink, task, record->time);
    } else if (record->type == PERF_RECORD_EXIT) {
        struct fate *fate = fate_of(sink, task->thread);
        fate->has_exited = true;
        fate->is_miscounted |= is_detached;
    } else if (count_parse(record, &count) && count_applies(sink, &count)) {
        add_count(cell_of(row_of(sink, task, record->time), count.event), &count);
    }
}

static struct error *take_record(void *context, const struct record *record,
                                 const struct task *task)
{
    struct stat_sink *sink = context;
    bool is_detached = coverage_observe(&sink->coverage, record);
    if (task->process) {
        follow_thread(sink, record, task, is_detached);
    } else if (record->event) {
        vec_extend_to(&sink->losses_by_event, record->event->index + 1);
        losses_observe(&sink->losses_by_event.items[record->event->index], record);
        losses_observe(&sink->losses, record);
    }
    return NULL;
}

static void drop_count(struct stat_cell *cell)
{
    *cell = (struct stat_cell){.samples = cell->samples, .period_sum = cell->period_sum};
}

static void drop_false_counts(struct stat_sink *sink)
{
    VEC_FOREACH(row, &sink->stats->threads) {
        VEC_FOREACH(cell, &row->cells) {
            struct count total = coverage_total(&sink->coverage, cell - row->cells.items);
            bool is_vouched_for = total.tid == COUNT_TOTAL && count_is_exact(&total);
            if (fate_of(sink, row->thread)->is_miscounted ||
                (cell->hides_sharing && !is_vouched_for))
                drop_count(cell);
        }
    }
}

// The sum has a count only if both have.
static void add_cell(struct stat_cell *sum, struct stat_cell cell)
{
    sum->samples += cell.samples;
    sum->period_sum += cell.period_sum;
    sum->count += cell.count;
    sum->is_scaled |= cell.is_scaled;
    if (!sum->has_count || !cell.has_count)
        drop_count(sum);
}

static void join_parts(struct stat_thread *row, const struct whole_event *whole)
{
    for (size_t i = 1; i < whole->parts.count; i++) {
        struct stat_cell cell = *cell_of(row, whole->parts.items[i]->index);
        add_cell(cell_of(row, whole->parts.items[0]->index), cell);
    }
}

static void thread_clear(struct stat_thread *thread)
{
    g_free(thread->comm);
    vec_free(&thread->cells);
}

static int compare_threads(const void *left, const void *right)
{
    const struct stat_thread *first = left, *second = right;
    return COMPARE(first->pid, second->pid) ?: COMPARE(first->tid, second->tid);
}

// Returns whether all were kept.
static bool choose_threads(struct stat_table *stats, const struct sample_filter *filter)
{
    size_t kept = 0, count = stats->threads.count;
    VEC_FOREACH(thread, &stats->threads) {
        struct task task = {.pid = thread->pid, .tid = thread->tid, .comm = thread->comm};
        if (sample_filter_allows_task(filter, &task))
            stats->threads.items[kept++] = *thread;
        else
            thread_clear(thread);
    }
    stats->threads.count = kept;
    vec_sort(&stats->threads, compare_threads);
    return kept == count;
}

// A ring's LOST record names any of its events, so the kernel's figures for each are better.
static uint64_t lost_by(const struct stat_sink *sink, uint32_t event)
{
    if (sink->coverage.lost && sink->coverage.lost >= losses_samples(&sink->losses))
        return coverage_total(&sink->coverage, event).lost;
    if (event >= sink->losses_by_event.count)
        return 0;
    const struct losses *losses = &sink->losses_by_event.items[event];
    return sink->losses.by_event >= sink->losses.in_rings ? losses->by_event : losses->in_rings;
}

static struct stat_cell counters_total(const struct stat_sink *sink,
                                       const struct whole_event *whole)
{
    struct stat_cell total = {0};
    VEC_FOREACH(part, &whole->parts) {
        struct count count = coverage_total(&sink->coverage, (*part)->index);
        if (count.tid != COUNT_TOTAL || !count_applies(sink, &count) ||
            sink->coverage.detached.count)
            return (struct stat_cell){0};
        add_count(&total, &count);
    }
    return total;
}

static void add_column(struct stat_sink *sink, const struct whole_event *whole,
                       bool has_all_threads)
{
    struct stat_table *stats = sink->stats;
    struct stat_event column = {.name = whole->name, .event = whole->parts.items[0]};
    VEC_FOREACH(part, &whole->parts)
        column.lost += lost_by(sink, (*part)->index);
    struct stat_cell rows = {.has_count = stats->threads.count};
    VEC_FOREACH(thread, &stats->threads) {
        join_parts(thread, whole);
        struct stat_cell cell = stat_cell_of(thread, &column);
        add_cell(&rows, cell);
        column.has_thread_counts |= cell.has_count;
    }
    // Rows add up to a whole if they were picked, and not if the recording was cut short.
    column.total = has_all_threads ? counters_total(sink, whole) : rows;
    column.total.samples = rows.samples;
    column.total.period_sum = rows.period_sum;
    vec_push(&stats->events, column);
}

static struct error *finish(struct stat_sink *sink, const struct selection *selection)
{
    detached_warn(&sink->coverage.detached);
    drop_false_counts(sink);
    bool has_all_threads = choose_threads(sink->stats, sink->filter);
    struct whole_events *wholes = &sink->stats->wholes;
    TRY(selection_find_events(selection, sink->recording, wholes));
    for (size_t i = 0; i < (wholes->picked.count ?: wholes->all.count); i++)
        add_column(sink, &wholes->all.items[wholes->picked.count ? wholes->picked.items[i] : i],
                   has_all_threads);
    return NULL;
}

static void stat_sink_clear(struct stat_sink *sink)
{
    weights_clear(&sink->weights);
    idmap_clear(&sink->row_by_thread);
    vec_free(&sink->fates);
    coverage_clear(&sink->coverage);
    vec_free(&sink->losses_by_event);
}

struct error *stat_load(struct source *source, const struct load_options *options,
                        struct stat_table **result)
{
    OWNED(stat_table) *stats = g_new0(struct stat_table, 1);
    const struct pipeline_options counting = {.skip_unwinding = true};
    OWNED(pipeline) *pipeline = pipeline_new(source, &counting);
    CLEANUP(stat_sink_clear)
    struct stat_sink sink = {source->recording, &options->selection.filter, .stats = stats};
    TRY(pipeline_run(
        pipeline, &(struct sink){.sample = take_sample, .record = take_record, .context = &sink}));
    TRY(finish(&sink, &options->selection));
    *result = g_steal_pointer(&stats);
    return NULL;
}

void stat_table_free(struct stat_table *stats)
{
    VEC_FOREACH(thread, &stats->threads)
        thread_clear(thread);
    vec_free(&stats->threads);
    vec_free(&stats->events);
    whole_events_clear(&stats->wholes);
    g_free(stats);
}
