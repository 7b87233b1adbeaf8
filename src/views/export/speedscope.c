// SPDX-License-Identifier: GPL-3.0-or-later
// speedscope's format: a sampled profile for each thread.
#include "profile/totals.h"
#include "views/export/export.h"
#include "views/summary.h"

struct writer {
    const struct profile *profile;
    json_t *frames;
    struct idmap frame_ids;
};

struct track {
    json_t *samples, *weights;
    uint64_t weight;
};

static json_t *describe_stack(struct writer *writer, uint32_t stack)
{
    const struct profile *profile = writer->profile;
    OWNED_VEC(uint32_t) ids = {0};
    for (; stack != NO_ID; stack = profile->stacks.items[stack].caller) {
        const struct frame *frame = profile_leaf(profile, stack);
        const struct function *function = &profile->functions.items[frame->function];
        size_t count = json_array_size(writer->frames);
        vec_push(&ids, idmap_intern(&writer->frame_ids, (uintptr_t)function->name,
                                    function_file_id(profile, function), count));
        if (vec_last(&ids) == count)
            json_array_append_new(writer->frames,
                                  json_pack("{ss ss}", "name", function->name, "file",
                                            frame->file ?: function_file_name(profile, function)));
    }
    json_t *array = json_array();
    while (ids.count)
        json_array_append_new(array, json_integer(ids.items[--ids.count]));
    return array;
}

static void add_samples(struct writer *writer, uint32_t event, struct track *tracks)
{
    const struct profile *profile = writer->profile;
    // Samples with one stack share its array.
    g_autofree json_t **stacks = g_new0(json_t *, profile->stacks.count);
    VEC_FOREACH(sample, &profile->timeline) {
        const struct bucket *bucket = &profile->buckets.items[sample->bucket];
        if (bucket->event != event)
            continue;
        struct track *track = &tracks[bucket->thread];
        if (!track->samples)
            *track = (struct track){json_array(), json_array(), 0};
        json_t **stack = &stacks[bucket->stack];
        *stack = *stack ? json_incref(*stack) : describe_stack(writer, bucket->stack);
        json_array_append_new(track->samples, *stack);
        json_array_append_new(track->weights, json_count(sample->weight));
        track->weight += sample->weight;
    }
}

void export_speedscope(const struct profile *profile, uint32_t event, FILE *stream)
{
    struct writer writer = {profile, json_array(), {0}};
    g_autofree struct track *tracks = g_new0(struct track, profile->threads.count);
    add_samples(&writer, event, tracks);
    idmap_clear(&writer.frame_ids);

    json_t *profiles = json_array();
    size_t heaviest = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        if (!tracks[i].samples)
            continue;
        if (tracks[i].weight > most) {
            most = tracks[i].weight;
            heaviest = json_array_size(profiles);
        }
        json_array_append_new(
            profiles, json_pack("{ss so ss si so so so}", "type", "sampled", "name",
                                json_sprintf("%s %d", thread->comm, thread->tid), "unit",
                                weighs_time(profile, event) ? "nanoseconds" : "none", "startValue",
                                0, "endValue", json_count(tracks[i].weight), "samples",
                                tracks[i].samples, "weights", tracks[i].weights));
    }
    g_autofree char *summary = summary_text(profile, event);
    json_print_compact(json_pack("{ss ss ss si s{so} so}", "$schema",
                                 "https://www.speedscope.app/file-format-schema.json", "exporter",
                                 PACKAGE_STRING, "name", summary, "activeProfileIndex",
                                 (int)heaviest, "shared", "frames", writer.frames, "profiles",
                                 profiles),
                       stream);
}
