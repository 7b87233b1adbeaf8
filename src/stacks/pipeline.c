// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/pipeline.h"

#include "base/bytes.h"
#include "base/diag.h"
#include "perfdata/callchain.h"
#include "perfdata/note.h"
#include "perfdata/order.h"
#include "process/live_target.h"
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
    struct live_target *live;  // or NULL
    struct live_target *dumps; // or NULL
    struct binaries *binaries;
    struct machine *machine;
    struct code_history *code;
    struct kernel_origin kernel_origin;
    struct unwind_context context;
    struct worker_pool *pool;
    const struct sink *sink;
    struct record kernel_note;    // if `bytes` is set, it waits for the next sample
    struct stack_pieces *pieces;  // that wait for the next sample, or NULL
    VEC(deferral_list) deferrals; // by thread
    GByteArray *answer;           // room for the oracle's next, or NULL
    uint64_t damaged_samples;
};

static struct error *deliver_entry(struct pipeline *pipeline, const struct entry *entry)
{
    const struct sink *sink = pipeline->sink;
    switch (entry->state) {
    case ENTRY_OTHER_RECORD:
        return sink->record(sink->context, &entry->record, &entry->unwound.task);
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

static struct entry *add_entry(struct pipeline *pipeline, const struct record *record,
                               const struct task *task)
{
    struct entry *entry = batch_add(worker_pool_open_batch(pipeline->pool), record);
    entry->unwound.task = *task;
    entry->unwound.code = code_history_now(pipeline->code, task->pid);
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
        struct entry *entry = add_entry(pipeline, &deferral->record, &deferral->task);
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

static struct task take_sideband(struct pipeline *pipeline, const struct record *record)
{
    struct task task = machine_apply(pipeline->machine, record);
    if (!pipeline->live)
        code_history_apply(pipeline->code, record, &task);
    if (pipeline->dumps && task.process)
        pipeline->dumps->observe(pipeline->dumps, &task, record);
    add_entry(pipeline, record, &task);
    return task;
}

// Puts the answer into the stream, and brings the sample's task up to date.
static struct error *ask_oracle(struct pipeline *pipeline, const struct record *sample,
                                struct task *task)
{
    const struct source *source = pipeline->order.source;
    GByteArray *answer = pipeline->answer = pipeline->answer ?: g_byte_array_new();
    source->oracle->ask(source->oracle, task, sample, answer);
    if (!answer->len)
        return NULL;
    struct cursor unread = cursor_over(answer->data, answer->len);
    struct block *block = block_of_array(g_steal_pointer(&pipeline->answer));
    struct error *error = NULL;
    for (struct record record; !error && record_parse(&unread, block, &record);) {
        block_hold(block);
        record_identify(&record, source->recording);
        if (record.time > sample->time) {
            order_insert(&pipeline->order, &record);
        } else {
            take_sideband(pipeline, &record);
            error = pass_on(pipeline, false);
        }
    }
    block_release(block);
    *task = machine_task(pipeline->machine, sample);
    return error;
}

static void fetch_pieces(struct pipeline *pipeline, const struct record *sample)
{
    const struct source *source = pipeline->order.source;
    struct cursor notes;
    struct block *block = source->stacks->take(source->stacks, sample, &notes);
    if (!block)
        return;
    for (struct record note; record_parse(&notes, block, &note);) {
        block_hold(block);
        record_identify(&note, source->recording);
        stack_pieces_add(&pipeline->pieces, &note);
    }
    block_release(block);
}

static struct error *take_sample(struct pipeline *pipeline, const struct record *record)
{
    if (pipeline->order.loss_time > record->time)
        machine_expect_loss(pipeline->machine, pipeline->order.loss_time);
    struct task task = machine_task(pipeline->machine, record);
    struct error *error =
        pipeline->order.source->oracle ? ask_oracle(pipeline, record, &task) : NULL;
    if (error) {
        block_release(record->block);
        return error;
    }
    if (defer(pipeline, record, &task))
        return NULL;
    struct entry *entry = add_entry(pipeline, record, &task);
    if (pipeline->kernel_note.bytes) {
        entry->companion = pipeline->kernel_note;
        pipeline->kernel_note.bytes = NULL;
    }
    if (pipeline->context.stacks)
        fetch_pieces(pipeline, record);
    if (pipeline->pieces)
        batch_attach_pieces(worker_pool_open_batch(pipeline->pool), entry,
                            stack_pieces_claim(&pipeline->pieces, record));
    return pass_on(pipeline, false);
}

static struct error *take_deferred_chain(struct pipeline *pipeline, const struct record *record)
{
    struct task task = machine_task(pipeline->machine, record);
    struct error *error = settle_deferrals(pipeline, deferrals_of(pipeline, &task), record);
    block_release(record->block);
    return error;
}

static void drop_kernel_note(struct pipeline *pipeline)
{
    if (pipeline->kernel_note.bytes)
        block_release(pipeline->kernel_note.block);
    pipeline->kernel_note.bytes = NULL;
}

// No sample may be under way. The walkers go too, since they know spaces and modules by address.
static void forget_the_past(struct pipeline *pipeline)
{
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    worker_pool_free(pipeline->pool);
    machine_compact(pipeline->machine, mapped);
    modules_retain(pipeline->context.modules, mapped);
    binaries_retain(pipeline->binaries, mapped);
    pipeline->pool = worker_pool_new(&pipeline->context);
}

static struct error *end_round(struct pipeline *pipeline, const struct record *record)
{
    block_release(record->block);
    if (!pipeline->live)
        return NULL;
    TRY(pass_on(pipeline, true));
    if (pipeline->context.options->forgets && machine_wants_compacting(pipeline->machine))
        forget_the_past(pipeline);
    return pipeline->sink->caught_up ? pipeline->sink->caught_up(pipeline->sink->context) : NULL;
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
    if (is_note && (note.kind == NOTE_KERNEL_STACK || note.kind == NOTE_KERNEL_CHAIN)) {
        drop_kernel_note(pipeline);
        pipeline->kernel_note = *record;
        return NULL;
    }
    if (is_note && note.kind == NOTE_USER_STACK) {
        stack_pieces_add(&pipeline->pieces, record);
        return NULL;
    }
    struct task task = take_sideband(pipeline, record);
    if (is_note && note.kind == NOTE_KERNEL_LAYOUT && !pipeline->context.options->skip_unwinding)
        TRY(kernel_stacks_check(pipeline->context.kernel, task.kernel));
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

struct error *pipeline_run(struct pipeline *pipeline, const struct sink *sink)
{
    const struct pipeline_options *options = pipeline->context.options;
    pipeline->sink = sink;
    pipeline->context.family = cpu_family_of(pipeline_recording(pipeline));
    pipeline->context.code_target = pipeline->live ?: pipeline->dumps;
    pipeline->context.dumps = pipeline->dumps;
    pipeline->context.stacks = pipeline->order.source->stacks;
    pipeline->context.modules = modules_new();
    pipeline->context.kernel = kernel_stacks_new(options->symfs, options->vmlinux);
    pipeline->kernel_origin =
        kernel_origin_of(pipeline->order.source, options->symfs, options->vmlinux);
    pipeline->context.kernel_origin = &pipeline->kernel_origin;
    pipeline->pool = worker_pool_new(&pipeline->context);
    struct error *error = run(pipeline);

    // Naming comes next, and can use this memory.
    worker_pool_free(pipeline->pool);
    g_clear_pointer(&pipeline->context.kernel, kernel_stacks_free);
    modules_free(pipeline->context.modules);
    VEC_FOREACH(waiting, &pipeline->deferrals) {
        VEC_FOREACH(deferral, waiting)
            block_release(deferral->record.block);
        vec_free(waiting);
    }
    vec_free(&pipeline->deferrals);
    drop_kernel_note(pipeline);
    g_clear_pointer(&pipeline->pieces, stack_pieces_free);
    g_clear_pointer(&pipeline->answer, g_byte_array_unref);
    order_clear(&pipeline->order);
    return error;
}

struct pipeline *pipeline_new(struct source *source, const struct pipeline_options *options)
{
    const struct binaries_options search = {.symfs = options->symfs,
                                            .kernel_release = source->recording->os_release};
    struct pipeline pipeline = {
        .order.source = source,
        .live = source->live,
        .dumps = source->dumps,
        .code = code_history_new(),
        .context.options = options,
    };
    if (source->live)
        pipeline.binaries = source->live->binaries;
    else if (!options->skip_unwinding)
        pipeline.binaries = binaries_new(&search);
    pipeline.machine = machine_new(source, pipeline.binaries);
    return g_memdup2(&pipeline, sizeof pipeline);
}

void pipeline_free(struct pipeline *pipeline)
{
    machine_free(pipeline->machine);
    code_history_free(pipeline->code);
    if (!pipeline->live)
        g_clear_pointer(&pipeline->binaries, binaries_free);
    g_free(pipeline);
}

const struct recording *pipeline_recording(const struct pipeline *pipeline)
{
    return pipeline->order.source->recording;
}

struct machine *pipeline_machine(const struct pipeline *pipeline)
{
    return pipeline->machine;
}

struct binaries *pipeline_binaries(const struct pipeline *pipeline)
{
    return pipeline->binaries;
}

void pipeline_keep_kernel_half(struct pipeline *pipeline, const struct unwound *unwound,
                               GByteArray *stream)
{
    const struct record *note = unwound->kernel_note;
    if (unwound_has_kernel_copy(unwound))
        kernel_stack_keep(pipeline->context.kernel, unwound->task.kernel, note, &unwound->chain,
                          stream);
    else if (note)
        bytes_put(stream, note->bytes, note->size);
    else
        kernel_chain_keep(&pipeline->kernel_origin, unwound->task.kernel, &unwound->chain,
                          unwound->record->time, stream);
}
