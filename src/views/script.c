// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/script.h"

#include <inttypes.h>

static char *describe_frame(const struct profile *profile, const struct frame *frame,
                            const struct script_options *options)
{
    const struct function *function = &profile->functions.items[frame->function];
    GString *line = g_string_new(NULL);
    g_string_printf(line, "\t%16" PRIx64 " %s", frame->address, function->name);
    if (function->object == NO_ID) {
        g_string_append(line, " ([unknown])");
    } else {
        g_string_append_printf(line, "+0x%" PRIx64 " (%s)", frame->function_offset,
                               frame->is_inlined ? "inlined"
                                                 : profile->objects.items[function->object].path);
        if (options->show_methods)
            g_string_append_printf(line, " [%s]", unspool_method_name(frame->method));
    }
    if (options->show_lines && frame->file)
        g_string_append_printf(line, "\n  %s:%" PRIu32, frame->file, frame->line);
    return g_string_free(g_string_append_c(line, '\n'), FALSE);
}

static void print_heading(const struct profile *profile, const struct timed_sample *sample,
                          FILE *stream)
{
    const struct bucket *bucket = &profile->buckets.items[sample->bucket];
    const struct thread *thread = &profile->threads.items[bucket->thread];
    fprintf(stream, "%s %5" PRId32 " ", thread->comm, thread->tid);
    if (sample->cpu != NO_ID)
        fprintf(stream, "[%03" PRIu32 "] ", sample->cpu);
    fprintf(stream, "%5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s: \n", sample->time / 1000000000,
            sample->time % 1000000000 / 1000, sample->weight,
            profile->events.items[bucket->event].name);
}

void script_print(const struct profile *profile, const struct script_options *options, FILE *stream)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    VEC_FOREACH(frame, &profile->frames)
        g_ptr_array_add(lines, describe_frame(profile, frame, options));
    VEC_FOREACH(sample, &profile->timeline) {
        print_heading(profile, sample, stream);
        for (uint32_t stack = profile->buckets.items[sample->bucket].stack; stack != NO_ID;
             stack = profile->stacks.items[stack].caller)
            fputs_unlocked(lines->pdata[profile->stacks.items[stack].frame], stream);
        if (fputc('\n', stream) == EOF)
            return;
    }
}
