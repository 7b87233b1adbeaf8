// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/recorder.h"

#include "perfdata/bytes.h"
#include "perfdata/detached.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"
#include "stacks/kernel_stacks.h"
#include "record/off_cpu.h"
#include "record/rewrite.h"
#include "record/sampled_code.h"

struct store {
    struct source *source;
    const struct store_options *options;
    VEC(struct perf_event_attr) attrs; // as the file has them
    struct writer *writer;
    struct machine *machine;
    struct keeper *keeper;
    struct rewriter rewriter;
    struct off_cpu off_cpu;
    bool pairs_switches, saw_end;
    struct losses losses;
    struct dropouts dropouts;
    struct store_summary summary;
};

static void choose_attrs(struct store *store)
{
    VEC_FOREACH(event, &store->source->recording->events) {
        struct perf_event_attr attr = (*event)->attr;
        if (!store->options->keeps_copies && rewrite_applies(&attr))
            rewrite_attr(&attr);
        if (store->source->is_live && event_is_off_cpu(*event)) {
            store->pairs_switches = true;
            attr.context_switch = false;
        }
        vec_push(&store->attrs, attr);
    }
}

struct error *store_open(struct source *source, struct binaries *binaries,
                         const struct destination *destination, const struct store_options *options,
                         struct store **result)
{
    OWNED(store) *store = g_new0(struct store, 1);
    store->source = source;
    store->options = options;
    store->machine = machine_new(source->recording, binaries);
    store->keeper = keeper_new(source->recording, binaries);
    choose_attrs(store);
    struct description description = {.recording = source->recording,
                                      .attrs = store->attrs.items,
                                      .event_count = store->attrs.count,
                                      .is_compressed = options->compresses};
    TRY(writer_open(destination, &description, &store->writer));
    *result = g_steal_pointer(&store);
    return NULL;
}

void store_free(struct store *store)
{
    g_clear_pointer(&store->writer, writer_free);
    g_clear_pointer(&store->keeper, keeper_free);
    machine_free(store->machine);
    rewriter_clear(&store->rewriter);
    dropouts_clear(&store->dropouts);
    off_cpu_clear(&store->off_cpu);
    vec_free(&store->attrs);
    g_free(store);
}

static void count_sample(struct store_summary *summary, const struct chain *chain)
{
    summary->samples++;
    summary->incomplete += !chain_is_whole(chain);
    summary->missing_files += chain->user_stop == UNSPOOL_STOP_FILE_MISSING ||
                              chain->user_stop == UNSPOOL_STOP_FILE_CHANGED ||
                              chain->user_stop == UNSPOOL_STOP_FILE_UNREADABLE;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct store *store = context;
    const struct record *record = unwound->record;
    if (record->event->index >= store->attrs.count)
        return error_new("the event %s is declared after the first samples, which a file cannot "
                         "hold; read the stream directly, with -i -",
                         record->event->name);
    const struct chain *chain = &unwound->chain;
    GByteArray *records = writer_records(store->writer);
    keeper_sample(store->keeper, &unwound->task, chain->addresses, chain->count,
                  chain->kernel_count, records);
    if (store->pairs_switches && event_is_off_cpu(record->event))
        records = off_cpu_hold(&store->off_cpu, &unwound->sample);
    if (!records)
        return NULL;
    count_sample(&store->summary, chain);
    if (store->options->keeps_copies && unwound->kernel_copy)
        kernel_stack_keep(unwound->kernel_view, unwound->kernel_copy, chain, records);
    if (!store->options->keeps_copies && rewrite_applies(&record->event->attr))
        rewrite_sample(&store->rewriter, unwound, records);
    else
        bytes_put(records, record->bytes, record->size);
    return writer_relieve(store->writer);
}

static bool keeps_note(struct store *store, enum note_kind kind)
{
    store->saw_end |= kind == NOTE_END;
    if (kind == NOTE_KERNEL_LAYOUT || kind == NOTE_KERNEL_STACK)
        return store->options->keeps_copies;
    return kind != NOTE_FORMAT && kind != NOTE_EVENT_NAME && kind != NOTE_END;
}

// What perf adds to the kernel's records describes the file, and the writer says that anew.
static bool keeps_record(struct store *store, const struct record *record)
{
    struct note note;
    if (note_parse(record, &note))
        return keeps_note(store, note.kind);
    return record->type < RECORD_HEADER_ATTR && record->type != RECORD_CALLCHAIN_DEFERRED;
}

static struct error *take_record(void *context, const struct record *record)
{
    struct store *store = context;
    GByteArray *records = writer_records(store->writer);
    losses_observe(&store->losses, record);
    dropouts_observe(&store->dropouts, record);
    keeper_observe(store->keeper, record);
    bool is_switch = store->pairs_switches && off_cpu_observe(&store->off_cpu, record, records);
    if (!is_switch && keeps_record(store, record))
        bytes_put(records, record->bytes, record->size);
    return writer_relieve(store->writer);
}

static struct error *flush(void *context)
{
    struct store *store = context;
    keeper_flush(store->keeper);
    return writer_flush(store->writer);
}

struct error *store_run(struct store *store, struct store_summary *summary)
{
    struct sink sink = {
        .sample = take_sample, .record = take_record, .caught_up = flush, .context = store};
    struct pipeline_options options = store->options->pipeline;
    options.forgets = true;
    TRY(pipeline_run(store->source, store->machine, &options, &sink));
    g_clear_pointer(&store->keeper, keeper_free); // a reader of our pipe will want its copies
    off_cpu_finish(&store->off_cpu, writer_records(store->writer));
    bool was_cut = !store->source->is_live && store->source->recording->is_ours && !store->saw_end;
    TRY(writer_finish(store->writer, !was_cut));
    *summary = store->summary;
    summary->lost = losses_samples(&store->losses);
    summary->throttles = store->losses.throttles;
    summary->dropouts = store->dropouts.count;
    dropouts_warn(&store->dropouts);
    summary->bytes = writer_size(store->writer);
    return NULL;
}
