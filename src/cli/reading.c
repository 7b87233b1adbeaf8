// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/reading.h"

#include "base/same_file.h"
#include "base/diag.h"
#include "cli/filter_hint.h"
#include "symbols/jit/dump_code.h"
#include "views/numbers.h"

#include <inttypes.h>

struct error *recording_input_open(const struct reading *reading, struct recording_input *input)
{
    TRY(reader_open(reading->input, reading->load.pipeline.threads, &input->reader));
    input->source = progress_watch(&input->progress, input->reader);
    input->dump_code = dump_code_new(input->source->recording, reading->load.pipeline.symfs, false);
    input->source->dumps = dump_code_target(input->dump_code);
    return NULL;
}

void recording_input_clear(struct recording_input *input)
{
    g_clear_pointer(&input->dump_code, dump_code_free);
    g_clear_pointer(&input->reader, reader_free);
}

bool input_is_file(const char *input, const struct stat *file)
{
    struct stat status;
    return (g_str_equal(input, "-") ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
           is_same_file(&status, file);
}

static void describe(const struct profile *profile, bool all_events)
{
    g_autoptr(GString) others = g_string_new(NULL);
    g_autofree char *throttles =
        g_strdup_printf(", throttled %" PRIu64 " times", profile->throttles);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (profile_shows(profile, i) || (all_events && event->samples))
            diag_note("%" PRIu64 " %s of %s%s, %" PRIu64 " incomplete (%.2f%%), %" PRIu64
                      " lost%s%s",
                      event->samples, event->samples == 1 ? "sample" : "samples", event->name,
                      event->weighs_latency ? " (weighed by latency)" : "", event->incomplete,
                      percent(event->incomplete, event->samples), profile->lost,
                      profile->throttles ? throttles : "",
                      event->incomplete * 100 > event->samples ? "; 'unspool check' says why" : "");
        else if (event->samples)
            g_string_append_printf(others, "%s%s", others->len ? ", " : "", event->name);
    }
    if (others->len)
        diag_note("also recorded: %s; choose one with -e", others->str);
}

struct error *reading_open(const struct reading *reading, struct recording_input *input,
                           struct loaded *loaded)
{
    TRY(recording_input_open(reading, input));
    TRY(loaded_read(input->source, &reading->load, loaded));
    describe(loaded->profile, reading->load.selection.all_events);
    if (!loaded->profile->buckets.count)
        filter_hint_print(&reading->load, loaded->profile->recorded);
    return NULL;
}

struct error *reading_load(const struct reading *reading, struct profile **result, uint32_t *event)
{
    OWNED_RECORDING_INPUT input = {0};
    OWNED_LOADED loaded = {0};
    TRY(reading_open(reading, &input, &loaded));
    *result = g_steal_pointer(&loaded.profile);
    *event = loaded.event;
    return NULL;
}
