// SPDX-License-Identifier: GPL-3.0-or-later
// The one path from records to call chains: order, process model, unwinding, sink.
#pragma once

#include "process/machine.h"
#include "stacks/chain.h"
#include "stacks/engine.h"
#include "stacks/fingerprint.h"
#include "stacks/kernel_chain.h"
#include "stacks/kernel_stacks.h"
#include "stacks/stack_pieces.h"

// Valid during the sink's call. What every sink reads comes first, to share cache lines.
struct unwound {
    struct task task;            // as it was at the sample's time
    const struct space *code;    // its generated code then, from code_history_now()
    struct stack_pieces *pieces; // or NULL
    const struct record *record;
    const struct record *kernel_note; // its NOTE_KERNEL_STACK or NOTE_KERNEL_CHAIN, or NULL
    fingerprint fingerprint;          // of `chain`
    struct chain chain;
    struct sample sample;
    struct chain second_opinion; // if the options asked for one
};

static inline bool unwound_has_kernel_copy(const struct unwound *unwound)
{
    struct note note;
    return unwound->kernel_note && note_parse(unwound->kernel_note, &note) &&
           note.kind == NOTE_KERNEL_STACK;
}

// Called in time order, on the thread that runs the pipeline.
struct sink {
    struct error *(*sample)(void *context, const struct unwound *unwound);
    // Every other record, but for framing such as FINISHED_ROUND. The task is machine_apply()'s.
    struct error *(*record)(void *context, const struct record *record, const struct task *task);
    // Optional. All that a live source has released so far has been delivered.
    struct error *(*caught_up)(void *context);
    // Optional. This sample comes soon, so now is the time to prefetch.
    void (*prefetch)(void *context, const struct unwound *unwound);
    void *context;
};

struct pipeline_options {
    // NULL is ours. Naming one makes stored chains an error, since they cannot be unwound again.
    const struct engine *engine;
    // Also give each sample's chain with this engine's user half, or with the kernel's own half.
    const struct engine *against;
    bool against_kernel;
    bool skip_unwinding;         // chains are empty, and tasks have no code
    const char *symfs, *vmlinux; // where to find files; or NULL
    // The sink keeps nothing that a sample points to, so with a live source the past is forgotten.
    bool forgets;
    unsigned threads; // results do not depend on it
};

struct pipeline;

// Borrows both arguments.
struct pipeline *pipeline_new(struct source *source, const struct pipeline_options *options);
// What the tasks point to lives until now, unless the options let it be forgotten.
void pipeline_free(struct pipeline *pipeline);
DEFINE_OWNED(pipeline)

const struct recording *pipeline_recording(const struct pipeline *pipeline);
struct binaries *pipeline_binaries(const struct pipeline *pipeline);
struct machine *pipeline_machine(const struct pipeline *pipeline);
// For a sink that keeps stack copies. Appends the note by which a reader will find the same kernel
// half, if it takes one.
void pipeline_keep_kernel_half(struct pipeline *pipeline, const struct unwound *unwound,
                               GByteArray *stream);

// Runs once, until the source ends or something fails.
MUST_CHECK struct error *pipeline_run(struct pipeline *pipeline, const struct sink *sink);
