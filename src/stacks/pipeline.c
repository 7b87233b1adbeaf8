// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/pipeline.h"

#include "base/diag.h"
#include "perfdata/callchain.h"
#include "perfdata/note.h"
#include "perfdata/order.h"
#include "stacks/code_copy.h"
#include "stacks/worker_pool.h"

#include <inttypes.h>

enum {
    PREFETCH_DISTANCE = 8 // records
};

// A sample whose user chain the kernel will send when its thread returns to user mode.
struct deferral {
    struct record record;
    struct task task;
    uint64_t cookie;
};

typedef VEC(struct deferral) deferral_list;

struct pipeline {
    struct order order;
    struct machine *machine;
    const struct pipeline_options *options;
    const struct sink *sink;
    struct modules *modules;
    struct worker_pool *pool;
    struct kernel_stacks *kernel;
    struct code_copier *code_copier; // if the source is live
    struct record kernel_copy;       // if `bytes` is set, it waits for the next sample
    VEC(deferral_list) deferrals;    // by thread
    uint64_t damaged_samples;
};

static struct error *deliver_entry(struct pipeline *pipeline, const struct entry *entry)
{
    const struct sink *sink = pipeline->sink;
    switch (entry->state) {
    case ENTRY_OTHER_RECORD:
        return sink->record(sink->context, &entry->record);
    case ENTRY_SAMPLE:
        return sink->sample(sink->context, &entry->unwound);
    case ENTRY_DAMAGED_SAMPLE:
        pipeline->damaged_samples++;
        return NULL;
    default:
        return error_new("this recording holds finished chains, not stack copies, so it cannot be "
                         "unwound again; make one with 'unspool record --raw'");
    }
}

// Delivers the batches that are ready, and waits for as many as it must.
static struct error *deliver(struct pipeline *pipeline, bool everything)
{
    const struct sink *sink = pipeline->sink;
    struct batch *batch;
    while ((batch = worker_pool_collect(pipeline->pool,
                                        everything || worker_pool_is_full(pipeline->pool)))) {
        const struct entry *entries = batch->entries.items;
        for (size_t i = 0, ahead = 0; i < batch->entries.count; i++) {
            for (; sink->prefetch && ahead < MIN(i + PREFETCH_DISTANCE, batch->entries.count);
                 ahead++) {
                if (entries[ahead].state == ENTRY_SAMPLE)
                    sink->prefetch(sink->context, &entries[ahead].unwound);
            }
            batch_prefetch(batch, i + 2 * PREFETCH_DISTANCE);
            TRY(deliver_entry(pipeline, &entries[i]));
        }
        batch_empty(batch);
    }
    return NULL;
}

static struct error *pass_on(struct pipeline *pipeline, bool everything)
{
    if (!everything && !batch_is_full(worker_pool_open_batch(pipeline->pool)))
        return NULL;
    worker_pool_submit(pipeline->pool);
    return deliver(pipeline, everything);
}

static struct entry *add_sample(struct pipeline *pipeline, const struct record *record,
                                const struct task *task)
{
    struct entry *entry = batch_add(worker_pool_open_batch(pipeline->pool), record);
    entry->unwound.task = *task;
    entry->unwound.kernel_view = kernel_stacks_view(pipeline->kernel);
    return entry;
}

// Sends a thread's waiting samples on, each with `chain` if that is its own.
static struct error *settle_deferrals(struct pipeline *pipeline, deferral_list *waiting,
                                      const struct record *chain)
{
    struct error *error = NULL;
    VEC_FOREACH(deferral, waiting) {
        if (error) {
            block_release(deferral->record.block);
            continue;
        }
        struct entry *entry = add_sample(pipeline, &deferral->record, &deferral->task);
        if (chain && callchain_of_deferred(chain).cookie == deferral->cookie) {
            block_hold(chain->block);
            entry->companion = *chain;
        }
        error = pass_on(pipeline, false);
    }
    waiting->count = 0;
    return error;
}

static deferral_list *deferrals_of(struct pipeline *pipeline, const struct task *task)
{
    vec_extend_to(&pipeline->deferrals, task->thread + 1);
    return &pipeline->deferrals.items[task->thread];
}

static struct task task_of(struct pipeline *pipeline, const struct record *record)
{
    struct thread_ids ids = record_thread(record);
    return machine_task(pipeline->machine, ids.pid, ids.tid);
}

static bool defer(struct pipeline *pipeline, const struct record *record, const struct task *task)
{
    struct sample sample;
    if (!record->event || !event_defers_chains(record->event) || !sample_parse(record, &sample))
        return false;
    struct callchain chain = callchain_of_sample(&sample);
    if (chain.is_deferred) {
        deferral_list *waiting = deferrals_of(pipeline, task);
        vec_push(waiting, (struct deferral){*record, *task, chain.cookie});
    }
    return chain.is_deferred;
}

static struct error *take_sample(struct pipeline *pipeline, const struct record *record)
{
    struct task task = task_of(pipeline, record);
    if (defer(pipeline, record, &task))
        return NULL;
    struct entry *entry = add_sample(pipeline, record, &task);
    if (pipeline->code_copier)
        code_copier_add(pipeline->code_copier, &task, &entry->record);
    if (pipeline->kernel_copy.bytes) {
        entry->companion = pipeline->kernel_copy;
        pipeline->kernel_copy.bytes = NULL;
    }
    return pass_on(pipeline, false);
}

static struct error *take_deferred_chain(struct pipeline *pipeline, const struct record *record)
{
    struct task task = task_of(pipeline, record);
    struct error *error = settle_deferrals(pipeline, deferrals_of(pipeline, &task), record);
    block_release(record->block);
    return error;
}

static void drop_kernel_copy(struct pipeline *pipeline)
{
    if (pipeline->kernel_copy.bytes)
        block_release(pipeline->kernel_copy.block);
    pipeline->kernel_copy.bytes = NULL;
}

static struct worker_pool *new_worker_pool(const struct pipeline *pipeline)
{
    return worker_pool_new(pipeline->options, pipeline->modules,
                           cpu_family_of(pipeline->order.source->recording));
}

// No sample may be under way. The walkers go too, since they know spaces and modules by address.
static void forget_the_past(struct pipeline *pipeline)
{
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    worker_pool_free(pipeline->pool);
    machine_compact(pipeline->machine, mapped);
    modules_retain(pipeline->modules, mapped);
    binaries_retain(machine_binaries(pipeline->machine), mapped);
    pipeline->pool = new_worker_pool(pipeline);
}

static struct error *end_round(struct pipeline *pipeline, const struct record *record)
{
    block_release(record->block);
    if (!pipeline->order.source->is_live)
        return NULL;
    TRY(pass_on(pipeline, true));
    if (pipeline->options->forgets && machine_wants_compacting(pipeline->machine))
        forget_the_past(pipeline);
    return pipeline->sink->caught_up ? pipeline->sink->caught_up(pipeline->sink->context) : NULL;
}

static void note_mapping(struct pipeline *pipeline, const struct record *record)
{
    struct mmap_record mmap;
    if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
        !mmap_record_parse(record, &mmap) || mmap.is_kernel || !mmap.is_executable)
        return;
    struct task task = machine_task(pipeline->machine, mmap.pid, mmap.tid);
    code_copier_note_mapping(pipeline->code_copier, &task, mmap.start);
}

// Takes over the record's block.
static struct error *take_record(struct pipeline *pipeline, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        return take_sample(pipeline, record);
    if (record->type == RECORD_FINISHED_ROUND)
        return end_round(pipeline, record);
    if (record->type == RECORD_CALLCHAIN_DEFERRED)
        return take_deferred_chain(pipeline, record);

    struct note note;
    bool is_note = note_parse(record, &note);
    if (is_note && note.kind == NOTE_KERNEL_STACK) {
        drop_kernel_copy(pipeline);
        pipeline->kernel_copy = *record;
        return NULL;
    }
    machine_apply(pipeline->machine, record);
    if (pipeline->code_copier)
        note_mapping(pipeline, record);
    batch_add(worker_pool_open_batch(pipeline->pool), record);
    if (is_note && !pipeline->options->skip_unwinding)
        TRY(kernel_stacks_observe(pipeline->kernel, &note));
    return pass_on(pipeline, false);
}

static struct error *run(struct pipeline *pipeline)
{
    for (;;) {
        struct record record;
        TRY(order_next(&pipeline->order, &record));
        if (!record.bytes)
            break;
        TRY(take_record(pipeline, &record));
    }
    VEC_FOREACH(waiting, &pipeline->deferrals)
        TRY(settle_deferrals(pipeline, waiting, NULL));
    TRY(pass_on(pipeline, true));
    if (pipeline->damaged_samples)
        diag_warn("%" PRIu64 " damaged samples were left out", pipeline->damaged_samples);
    return NULL;
}

struct error *pipeline_run(struct source *source, struct machine *machine,
                           const struct pipeline_options *options, const struct sink *sink)
{
    OWNED(kernel_stacks) *kernel = kernel_stacks_new(options->symfs, options->vmlinux);
    enum cpu_family family = cpu_family_of(source->recording);
    OWNED(modules) *modules = modules_new();
    OWNED(code_copier) *code_copier = source->is_live ? code_copier_new(family) : NULL;
    struct pipeline pipeline = {
        .order.source = source,
        .machine = machine,
        .options = options,
        .sink = sink,
        .modules = modules,
        .kernel = kernel,
        .code_copier = code_copier,
    };
    pipeline.pool = new_worker_pool(&pipeline);
    struct error *error = run(&pipeline);
    worker_pool_free(pipeline.pool);
    VEC_FOREACH(waiting, &pipeline.deferrals) {
        VEC_FOREACH(deferral, waiting)
            block_release(deferral->record.block);
        vec_free(waiting);
    }
    vec_free(&pipeline.deferrals);
    drop_kernel_copy(&pipeline);
    order_clear(&pipeline.order);
    return error;
}
