// SPDX-License-Identifier: GPL-3.0-or-later
// How to read a recording.
#pragma once

#include "profile/selection.h"
#include "stacks/pipeline.h"
#include "symbols/symbols.h"

struct load_options {
    bool want_timeline, want_lines, full_names;
    unsigned access_fields; // a set of enum access_field, beyond those that the selection needs
    struct selection selection;
    struct pipeline_options pipeline;
};

// A symbolizer for what the pipeline delivers. Free it first.
static inline struct symbols *symbols_for(const struct pipeline *pipeline,
                                          const struct load_options *options)
{
    return symbols_new(pipeline_recording(pipeline), pipeline_binaries(pipeline),
                       &(struct symbols_options){
                           .symfs = options->pipeline.symfs,
                           .vmlinux = options->pipeline.vmlinux,
                           .want_inlines = !options->selection.no_inlines,
                           .want_lines = options->want_lines,
                           .want_patterns = options->full_names,
                           .threads = options->pipeline.threads,
                       });
}
