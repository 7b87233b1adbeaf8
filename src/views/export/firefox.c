// SPDX-License-Identifier: GPL-3.0-or-later
// Version 47 of the Firefox Profiler's "processed" format, which the viewer upgrades on loading.
// Unlike the simpler Gecko format, it can weigh samples. Each thread has its own tables.
#include "views/colours.h"
#include "views/export/export.h"
#include "views/summary.h"

enum {
    FORMAT_VERSION = 47,
    GECKO_VERSION = 27,
    RESOURCE_LIBRARY = 1,
};

// The viewer wants a grey category, for stacks that have none.
static const char *const category_colours[LABEL_COUNT] = {
    [LABEL_USER] = "orange",    [LABEL_KERNEL] = "blue", [LABEL_JIT] = "green",
    [LABEL_INCOMPLETE] = "red", [LABEL_WAIT] = "purple", [LABEL_INLINED] = "yellow",
    [LABEL_THREAD] = "grey",
};

// A table is an object of equally long columns, and their length.
struct columns {
    json_t *object;
    struct idmap ids;
};

struct track {
    const struct profile *profile;
    struct columns samples, stacks, frames, functions, resources;
    json_t *strings;
    struct idmap string_ids;
};

static json_t *new_table(const char *names)
{
    json_t *table = json_object();
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    for (char **name = list; *name; name++)
        json_object_set_new(table, *name, json_array());
    json_object_set_new(table, "length", json_integer(0));
    return table;
}

// Takes a value for each column, as an array, and returns the row's index. Jansson keeps the keys
// of an object in the order of insertion.
static int add_row(struct columns *table, json_t *row)
{
    json_t *length = json_object_get(table->object, "length"), *column;
    const char *name;
    size_t i = 0;
    json_object_foreach(table->object, name, column)
    {
        if (i < json_array_size(row))
            json_array_append(column, json_array_get(row, i++));
    }
    json_decref(row);
    json_integer_set(length, json_integer_value(length) + 1);
    return (int)json_integer_value(length) - 1;
}

static int add_keyed_row(struct columns *table, uint64_t key, json_t *row)
{
    return (int)idmap_intern(&table->ids, key, 0, add_row(table, row));
}

static json_t *index_or_null(uint32_t index)
{
    return index == NO_ID ? json_null() : json_integer(index);
}

static uint32_t find_string(struct track *track, const char *text)
{
    if (!text)
        return NO_ID;
    size_t count = json_array_size(track->strings);
    uint32_t id = idmap_intern(&track->string_ids, (uintptr_t)text, 0, count);
    if (id == count)
        json_array_append_new(track->strings, json_string(text));
    return id;
}

static int find_resource(struct track *track, uint32_t object)
{
    uint32_t id = idmap_find(&track->resources.ids, object, 0);
    if (id != NO_ID || object == NO_ID)
        return (int)id;
    uint32_t name = find_string(track, track->profile->objects.items[object].name);
    return add_keyed_row(&track->resources, object,
                         json_pack("[i i n i]", (int)object, (int)name, RESOURCE_LIBRARY));
}

static int find_function(struct track *track, const struct frame *frame)
{
    const struct function *function = &track->profile->functions.items[frame->function];
    int name = (int)find_string(track, function->name);
    uint64_t key = (uint64_t)function_file_id(track->profile, function) << 32 | name;
    uint32_t id = idmap_find(&track->functions.ids, key, 0);
    if (id != NO_ID)
        return (int)id;
    int resource = find_resource(track, function->object);
    return add_keyed_row(&track->functions, key,
                         json_pack("[i b b i o n n]", name, false, false, resource,
                                   index_or_null(find_string(track, frame->file))));
}

static int category_of(const struct track *track, uint32_t frame)
{
    return label_of_frame(track->profile, &track->profile->frames.items[frame]).kind;
}

static int find_frame(struct track *track, uint32_t index)
{
    uint32_t id = idmap_find(&track->frames.ids, index, 0);
    if (id != NO_ID)
        return (int)id;
    const struct frame *frame = &track->profile->frames.items[index];
    return add_keyed_row(&track->frames, index,
                         json_pack("[i i i i i n n n o n]", -1, frame->is_inlined,
                                   category_of(track, index), 0, find_function(track, frame),
                                   index_or_null(frame->line ?: NO_ID)));
}

static int find_stack(struct track *track, uint32_t stack)
{
    const struct stack *stacks = track->profile->stacks.items;
    OWNED_VEC(uint32_t) unseen = {0};
    uint32_t id = NO_ID;
    for (; stack != NO_ID && (id = idmap_find(&track->stacks.ids, stack, 0)) == NO_ID;
         stack = stacks[stack].caller)
        vec_push(&unseen, stack);
    while (unseen.count) {
        stack = unseen.items[--unseen.count];
        id =
            add_keyed_row(&track->stacks, stack,
                          json_pack("[i o i i]", find_frame(track, stacks[stack].frame),
                                    index_or_null(id), category_of(track, stacks[stack].frame), 0));
    }
    return (int)id;
}

static void start_track(struct track *track, const struct profile *profile, uint32_t event)
{
    *track = (struct track){
        .profile = profile,
        .samples.object = new_table("stack time weight"),
        .stacks.object = new_table("frame prefix category subcategory"),
        .frames.object = new_table("address inlineDepth category subcategory func nativeSymbol "
                                   "innerWindowID implementation line column"),
        .functions.object =
            new_table("name isJS relevantForJS resource fileName lineNumber columnNumber"),
        .resources.object = new_table("lib name host type"),
        .strings = json_array(),
    };
    json_object_set_new(track->samples.object, "weightType",
                        json_string(weighs_time(profile, event) ? "tracing-ms" : "samples"));
}

static json_t *finish_track(struct track *track, const struct thread *thread)
{
    idmap_clear(&track->stacks.ids);
    idmap_clear(&track->frames.ids);
    idmap_clear(&track->functions.ids);
    idmap_clear(&track->resources.ids);
    idmap_clear(&track->string_ids);
    return json_pack("{ss ss ss sb so si si sn si sn s[] so so so so so so so so}", "name",
                     thread->comm, "processName", thread->comm, "processType", "default",
                     "isMainThread", thread->pid == thread->tid, "pid",
                     json_sprintf("%d", thread->pid), "tid", thread->tid, "processStartupTime", 0,
                     "processShutdownTime", "registerTime", 0, "unregisterTime", "pausedRanges",
                     "samples", track->samples.object, "stackTable", track->stacks.object,
                     "frameTable", track->frames.object, "funcTable", track->functions.object,
                     "resourceTable", track->resources.object, "stringArray", track->strings,
                     "markers", new_table("data name startTime endTime phase category"),
                     "nativeSymbols", new_table("libIndex address name functionSize"));
}

static json_t *describe_threads(const struct profile *profile, uint32_t event)
{
    g_autofree struct track *tracks = g_new0(struct track, profile->threads.count);
    VEC_FOREACH(sample, &profile->timeline) {
        const struct bucket *bucket = &profile->buckets.items[sample->bucket];
        if (bucket->event != event)
            continue;
        struct track *track = &tracks[bucket->thread];
        if (!track->profile)
            start_track(track, profile, event);
        double time = (double)(sample->time - MIN(sample->time, profile->first_time)) / 1e6;
        json_t *weight = weighs_time(profile, event) ? json_real((double)sample->weight / 1e6)
                                                     : json_count(sample->weight);
        add_row(&track->samples,
                json_pack("[i f o]", find_stack(track, bucket->stack), time, weight));
    }
    json_t *threads = json_array();
    for (size_t i = 0; i < profile->threads.count; i++)
        if (tracks[i].profile)
            json_array_append_new(threads, finish_track(&tracks[i], &profile->threads.items[i]));
    return threads;
}

static json_t *describe_libraries(const struct profile *profile)
{
    json_t *libraries = json_array();
    VEC_FOREACH(object, &profile->objects)
        json_array_append_new(libraries,
                              json_pack("{ss ss ss ss ss ss ss}", "name", object->name, "debugName",
                                        object->name, "path", object->path, "debugPath",
                                        object->path, "arch", "", "breakpadId", "", "codeId",
                                        build_id_format(&object->build_id).text));
    return libraries;
}

void export_firefox(const struct profile *profile, uint32_t event, FILE *stream)
{
    json_t *categories = json_array();
    for (enum label_kind kind = 0; kind < LABEL_COUNT; kind++)
        json_array_append_new(categories,
                              json_pack("{ss ss s[s]}", "name", kind_name(kind), "color",
                                        category_colours[kind], "subcategories", "Other"));
    const struct profile_event *shown = &profile->events.items[event];
    double interval = weighs_time(profile, event) && shown->weight
                          ? (double)shown->weight / (double)shown->samples / 1e6
                          : 1;
    g_autofree char *summary = summary_text(profile, event);
    json_t *meta = json_pack("{si si ss sf si si si sb so s[]}", "preprocessedProfileVersion",
                             FORMAT_VERSION, "version", GECKO_VERSION, "product", summary,
                             "interval", interval, "startTime", 0, "processType", 0, "stackwalk", 1,
                             "symbolicated", true, "categories", categories, "markerSchema");
    json_print_compact(json_pack("{so so so}", "meta", meta, "libs", describe_libraries(profile),
                                 "threads", describe_threads(profile, event)),
                       stream);
}
