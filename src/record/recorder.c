// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/recorder.h"

#include "base/bytes.h"
#include "perfdata/counts.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"
#include "process/live_target.h"
#include "record/off_cpu.h"
#include "record/rewrite.h"
#include "record/sampled_code.h"
#include "symbols/jit/dump_code.h"

struct recorder {
    struct source *source;
    const struct recorder_options *options;
    VEC(struct perf_event_attr) attrs; // as the file has them
    struct writer *writer;
    struct pipeline_options pipeline_options;
    struct pipeline *pipeline;
    struct sampled_code *code;
    struct dump_code *dumps; // for a live source; or NULL
    GByteArray *code_notes;  // that wait for their samples; or NULL
    struct rewriter rewriter;
    struct off_cpu off_cpu;
    bool pairs_switches, saw_end;
    struct losses losses;
    struct coverage coverage;
    struct recorder_summary summary;
};

static void choose_attrs(struct recorder *recorder)
{
    VEC_FOREACH(event, &recorder->source->recording->events) {
        struct perf_event_attr attr = (*event)->attr;
        if (!recorder->options->keeps_copies && rewrite_applies(&attr))
            rewrite_attr(&attr);
        if (recorder->source->live && event_is_off_cpu(*event)) {
            recorder->pairs_switches = true;
            attr.context_switch = false;
        }
        vec_push(&recorder->attrs, attr);
    }
}

struct error *recorder_open(struct source *source, const struct destination *destination,
                            const struct recorder_options *options, struct recorder **result)
{
    OWNED(recorder) *recorder = g_new0(struct recorder, 1);
    recorder->source = source;
    recorder->options = options;
    recorder->pipeline_options = options->pipeline;
    recorder->pipeline_options.forgets = true;
    if (source->live) {
        recorder->dumps = dump_code_new(source->recording, NULL, true);
        source->dumps = dump_code_target(recorder->dumps);
    }
    recorder->pipeline = pipeline_new(source, &recorder->pipeline_options);
    recorder->code = sampled_code_new(source->recording, pipeline_binaries(recorder->pipeline));
    if (source->live && options->keeps_copies)
        source->live->code_notes = recorder->code_notes = g_byte_array_new();
    choose_attrs(recorder);
    struct description description = {.recording = source->recording,
                                      .attrs = recorder->attrs.items,
                                      .event_count = recorder->attrs.count,
                                      .is_compressed = options->compresses};
    TRY(writer_open(destination, &description, &recorder->writer));
    *result = g_steal_pointer(&recorder);
    return NULL;
}

void recorder_free(struct recorder *recorder)
{
    g_clear_pointer(&recorder->writer, writer_free);
    g_clear_pointer(&recorder->code, sampled_code_free);
    pipeline_free(recorder->pipeline);
    g_clear_pointer(&recorder->dumps, dump_code_free);
    g_clear_pointer(&recorder->code_notes, g_byte_array_unref);
    rewriter_clear(&recorder->rewriter);
    coverage_clear(&recorder->coverage);
    off_cpu_clear(&recorder->off_cpu);
    vec_free(&recorder->attrs);
    g_free(recorder);
}

static void count_sample(struct recorder_summary *summary, const struct chain *chain)
{
    summary->samples++;
    summary->incomplete += !chain_is_whole(chain);
    summary->missing_files += chain->user_stop == UNSPOOL_STOP_FILE_MISSING ||
                              chain->user_stop == UNSPOOL_STOP_FILE_CHANGED ||
                              chain->user_stop == UNSPOOL_STOP_FILE_UNREADABLE;
}

static struct error *take_sample(void *context, const struct unwound *unwound)
{
    struct recorder *recorder = context;
    const struct record *record = unwound->record;
    if (record->event->index >= recorder->attrs.count)
        return error_new("the event %s is declared after the first samples, which a file cannot "
                         "hold; read the stream directly, with -i -",
                         record->event->name);
    struct chain chain = unwound->chain;
    GByteArray *records = writer_records(recorder->writer);
    sampled_code_keep(recorder->code, unwound, records);
    if (recorder->code_notes)
        code_notes_move(recorder->code_notes, record->time, records);
    if (recorder->pairs_switches && event_is_off_cpu(record->event))
        records = off_cpu_hold(&recorder->off_cpu, &unwound->sample);
    if (!records)
        return NULL;
    if (recorder->options->keeps_copies)
        pipeline_keep_kernel_half(recorder->pipeline, unwound, records);
    if (recorder->options->keeps_copies && unwound->pieces) {
        VEC_FOREACH(note, &unwound->pieces->notes)
            bytes_put(records, note->bytes, note->size);
    }
    if (!recorder->options->keeps_copies && rewrite_applies(&record->event->attr))
        chain = rewrite_sample(&recorder->rewriter, unwound, records);
    else
        bytes_put(records, record->bytes, record->size);
    count_sample(&recorder->summary, &chain);
    return writer_relieve(recorder->writer);
}

static bool keeps_note(struct recorder *recorder, enum note_kind kind)
{
    recorder->saw_end |= kind == NOTE_END;
    if (kind == NOTE_KERNEL_LAYOUT || kind == NOTE_KERNEL_STACK || kind == NOTE_CODE)
        return recorder->options->keeps_copies;
    return kind != NOTE_FORMAT && kind != NOTE_EVENT_NAME && kind != NOTE_END;
}

// What perf adds to the kernel's records describes the file, and the writer says that anew.
static bool keeps_record(struct recorder *recorder, const struct record *record)
{
    struct note note;
    if (note_parse(record, &note))
        return keeps_note(recorder, note.kind);
    return record->type < RECORD_HEADER_ATTR && record->type != RECORD_CALLCHAIN_DEFERRED;
}

static struct error *take_record(void *context, const struct record *record,
                                 const struct task *task)
{
    struct recorder *recorder = context;
    GByteArray *records = writer_records(recorder->writer);
    losses_observe(&recorder->losses, record);
    coverage_observe(&recorder->coverage, record);
    sampled_code_observe(recorder->code, record, task);
    bool is_switch =
        recorder->pairs_switches && off_cpu_observe(&recorder->off_cpu, record, records);
    if (!is_switch && keeps_record(recorder, record))
        bytes_put(records, record->bytes, record->size);
    return writer_relieve(recorder->writer);
}

static struct error *flush(void *context)
{
    struct recorder *recorder = context;
    sampled_code_flush(recorder->code);
    return writer_flush(recorder->writer);
}

static struct error *warn_of_sharing(const struct recorder *recorder)
{
    OWNED_WHOLE_EVENTS events = {0};
    TRY(whole_events_find(recorder->source->recording, NULL, 0, &events));
    VEC_FOREACH(whole, &events.all)
        coverage_warn_of_sharing(&recorder->coverage, whole);
    return NULL;
}

struct error *recorder_run(struct recorder *recorder, struct recorder_summary *summary)
{
    struct sink sink = {
        .sample = take_sample, .record = take_record, .caught_up = flush, .context = recorder};
    TRY(pipeline_run(recorder->pipeline, &sink));
    // A reader of our pipe will want the copies.
    g_clear_pointer(&recorder->code, sampled_code_free);
    off_cpu_finish(&recorder->off_cpu, writer_records(recorder->writer));
    bool was_cut =
        !recorder->source->live && recorder->source->recording->is_ours && !recorder->saw_end;
    TRY(writer_finish(recorder->writer, !was_cut));
    *summary = recorder->summary;
    summary->lost = losses_samples(&recorder->losses);
    summary->throttles = recorder->losses.throttles;
    summary->detached = recorder->coverage.detached.count;
    detached_warn(&recorder->coverage.detached);
    summary->bytes = writer_size(recorder->writer);
    return warn_of_sharing(recorder);
}
