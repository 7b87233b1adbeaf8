// SPDX-License-Identifier: GPL-3.0-or-later
// Wraps the profile, in the form that web/model.js describes, in the page that shows it.
#include "profile/totals.h"
#include "views/colours.h"
#include "views/flame.h"
#include "views/markup.h"
#include "views/summary.h"
#include "views/web/assets.h"

// Large tables are flat arrays of numbers, row after row.
static void append_row(json_t *table, size_t count, const int64_t *values)
{
    for (size_t i = 0; i < count; i++)
        json_array_append_new(table, json_integer(values[i]));
}

static json_t *describe_events(const struct profile *profile)
{
    json_t *events = json_array();
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        g_autofree char *summary = summary_text(profile, i);
        json_array_append_new(events, json_pack("{ss ss so ss}", "name", event->name, "unit",
                                                summary_unit(profile, i), "weight",
                                                json_count(event->weight), "summary", summary));
    }
    return events;
}

static json_t *describe_threads(const struct profile *profile, struct call_tree *labels)
{
    json_t *threads = json_array();
    VEC_FOREACH(thread, &profile->threads) {
        struct label label = {thread->comm, LABEL_THREAD, NO_ID, NULL, 0};
        json_array_append_new(threads,
                              json_pack("{si si}", "tid", thread->tid, "label",
                                        thread->comm ? (int)call_tree_label(labels, label) : 0));
    }
    return threads;
}

struct line_list {
    struct idmap files, ids;
    json_t *lines;
};

// Folders may tell of the author, so the page has only a file's name and a number for its path.
static int intern_line(struct line_list *list, const struct frame *frame, struct frame_text source)
{
    if (!frame->file || !frame->line)
        return -1;
    uint32_t file = idmap_intern(&list->files, (uintptr_t)frame->file, 0, list->files.count);
    uint32_t fresh = list->ids.count;
    uint32_t id =
        idmap_intern(&list->ids, hash_pair(file, (uintptr_t)source.text), frame->line, fresh);
    if (id == fresh)
        json_array_append_new(list->lines, json_pack("[i s I s s]", (int)file,
                                                     basename(frame->file), (json_int_t)frame->line,
                                                     source.text ?: "", source.doubt ?: ""));
    return id;
}

static json_t *describe_frames(const struct profile *profile, const struct frame_text *texts,
                               struct call_tree *labels, json_t *lines)
{
    json_t *frames = json_array();
    struct line_list list = {.lines = lines};
    VEC_FOREACH(frame, &profile->frames) {
        g_autofree char *site = site_text(profile, frame);
        uint32_t label = call_tree_label(labels, label_of_frame(profile, frame));
        struct frame_text source =
            texts ? texts[frame - profile->frames.items] : (struct frame_text){0};
        json_array_append_new(
            frames, json_pack("[i s i]", (int)label, site, intern_line(&list, frame, source)));
    }
    idmap_clear(&list.files);
    idmap_clear(&list.ids);
    return frames;
}

static json_t *describe_labels(const struct profile *profile, const struct call_tree *tree)
{
    json_t *labels = json_array();
    VEC_FOREACH(label, &tree->labels) {
        const struct function *function =
            label->function == NO_ID ? NULL : &profile->functions.items[label->function];
        json_array_append_new(
            labels, json_pack("{ss ss ss ss si}", "name", label->name, "fullName",
                              function ? function->full_name : label->name, "file",
                              function ? function_file_name(profile, function) : "", "kind",
                              kind_name(label->kind), "colour", (int)colour_of_label(label)));
    }
    return labels;
}

static json_t *describe(const struct profile *profile, uint32_t event,
                        const struct frame_text *texts)
{
    json_t *stacks = json_array(), *buckets = json_array(), *timeline = json_array();
    VEC_FOREACH(stack, &profile->stacks)
        append_row(stacks, 2, (int64_t[]){(int32_t)stack->caller, stack->frame});
    VEC_FOREACH(bucket, &profile->buckets)
        append_row(buckets, 4,
                   (int64_t[]){bucket->event, bucket->thread, bucket->stack,
                               MIN(bucket->weight, INT64_MAX)});
    VEC_FOREACH(sample, &profile->timeline) {
        uint64_t time = sample->time / 1000 - MIN(sample->time, profile->first_time) / 1000;
        append_row(timeline, 3, (int64_t[]){time, sample->bucket, MIN(sample->weight, INT64_MAX)});
    }
    OWNED(call_tree) *labels = call_tree_new("all");
    json_t *threads = describe_threads(profile, labels);
    json_t *lines = json_array(), *frames = describe_frames(profile, texts, labels, lines);
    return json_pack("{si so so so so so so so so so}", "event", (int)event, "start",
                     json_count(profile->first_time / 1000), "events", describe_events(profile),
                     "threads", threads, "labels", describe_labels(profile, labels), "frames",
                     frames, "stacks", stacks, "buckets", buckets, "timeline", timeline, "lines",
                     lines);
}

void flame_html_print(const struct profile *profile, uint32_t event, const char *title,
                      const struct frame_text *texts, FILE *stream)
{
    markup_print(stream,
                 "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
                 "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
                 "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
                 "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
                 "<title>%s</title>\n",
                 title);
    fprintf(stream, "<style>\n%s</style>\n%s", asset_page_style, asset_page_body);
    markup_print_data(stream, describe(profile, event, texts));
    fprintf(stream, "<script type='module'>\n%s</script>\n</html>\n", asset_page_script);
}
