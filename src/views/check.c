// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/check.h"

#include "views/remedies.h"
#include "views/summary.h"

enum {
    PARAGRAPH_WIDTH = 78
};

// The samples whose stacks end for one reason in one function.
struct gap {
    enum unspool_stop stop;
    const char *function, *file; // NULL where there is no frame at all
    uint64_t samples;
};

struct findings {
    VEC(struct gap) gaps;
    uint64_t frames, frames_by_method[UNSPOOL_METHOD_COUNT];
};

static const struct function *leaf_function(const struct profile *profile, uint32_t stack)
{
    return &profile->functions.items[profile_leaf(profile, stack)->function];
}

static enum unspool_stop stop_of_marker(const char *name)
{
    enum unspool_stop stop = UNSPOOL_STOP_ROOT;
    for (; stop < UNSPOOL_STOP_COUNT; stop++)
        if (strstr(name, unspool_stop_name(stop)))
            break;
    return stop;
}

static void count_frames(const struct profile *profile, uint32_t event, struct findings *findings)
{
    g_autofree uint64_t *samples = g_new0(uint64_t, profile->stacks.count + 1);
    VEC_FOREACH(bucket, &profile->buckets)
        if (bucket->event == event)
            samples[bucket->stack] += bucket->samples;
    for (size_t i = profile->stacks.count; i-- > 0;) {
        const struct frame *frame = profile_leaf(profile, i);
        if (profile->stacks.items[i].caller != NO_ID)
            samples[profile->stacks.items[i].caller] += samples[i];
        if (leaf_function(profile, i)->object != NO_ID && !frame->is_inlined &&
            frame->method < UNSPOOL_METHOD_COUNT) {
            findings->frames += samples[i];
            findings->frames_by_method[frame->method] += samples[i];
        }
    }
}

// A stack's innermost marker, and the function just inside it.
struct ending {
    uint32_t marker, function;
};

static struct ending *find_endings(const struct profile *profile)
{
    struct ending *endings = g_new0(struct ending, profile->stacks.count + 1);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        uint32_t function = profile_leaf(profile, i)->function;
        endings[i] = caller == NO_ID ? (struct ending){NO_ID, NO_ID} : endings[caller];
        if (leaf_function(profile, i)->kind == FUNCTION_INCOMPLETE)
            endings[i] = (struct ending){function, NO_ID};
        else if (endings[i].function == NO_ID && leaf_function(profile, i)->object != NO_ID)
            endings[i].function = function;
    }
    return endings;
}

static struct gap gap_for(const struct profile *profile, struct ending ending)
{
    struct gap gap = {.stop = stop_of_marker(profile->functions.items[ending.marker].name)};
    if (ending.function != NO_ID) {
        const struct function *function = &profile->functions.items[ending.function];
        gap.function = function->name;
        gap.file = profile->objects.items[function->object].path;
    }
    return gap;
}

static int compare_gaps(const void *left_item, const void *right_item)
{
    const struct gap *left = left_item, *right = right_item;
    return COMPARE(right->samples, left->samples)
               ?: COMPARE(left->stop, right->stop)
               ?: g_strcmp0(left->file, right->file) ?: g_strcmp0(left->function, right->function);
}

static void group_gaps(const struct profile *profile, uint32_t event, struct findings *findings)
{
    g_autofree struct ending *endings = find_endings(profile);
    OWNED_IDMAP index = {0};
    VEC_FOREACH(bucket, &profile->buckets) {
        struct ending ending = endings[bucket->stack];
        if (bucket->event != event || ending.marker == NO_ID)
            continue;
        uint32_t id = idmap_intern(&index, ending.marker, ending.function, findings->gaps.count);
        if (id == findings->gaps.count)
            vec_push(&findings->gaps, gap_for(profile, ending));
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the index has only ids of gaps
        findings->gaps.items[id].samples += bucket->samples;
    }
    vec_sort(&findings->gaps, compare_gaps);
}

static void print_json(const struct profile *profile, uint32_t event,
                       const struct findings *findings, size_t limit, FILE *stream)
{
    json_t *rows = json_array(), *methods = json_object();
    for (size_t i = 0; i < check_rows_shown(findings->gaps.count, limit); i++) {
        const struct gap *gap = &findings->gaps.items[i];
        g_autofree char *remedy = remedy_for(gap->stop, profile->read_obstacles);
        json_array_append_new(rows,
                              json_pack("{so ss ss? ss? ss}", "samples", json_count(gap->samples),
                                        "reason", unspool_stop_name(gap->stop), "file", gap->file,
                                        "function", gap->function, "remedy", remedy));
    }
    for (enum unspool_method method = 0; method < UNSPOOL_METHOD_COUNT; method++)
        json_object_set_new(methods, unspool_method_name(method),
                            json_count(findings->frames_by_method[method]));
    const struct profile_event *shown = &profile->events.items[event];
    json_t *document = summary_json(profile, event);
    json_object_set_new(document, "whole", json_count(shown->samples - shown->incomplete));
    json_object_set_new(document, "rows", rows);
    json_object_set_new(document, "methods", methods);
    json_print(document, stream);
}

static void print_indented(const char *text, FILE *stream)
{
    while (strlen(text) > PARAGRAPH_WIDTH) {
        const char *space = memrchr(text, ' ', PARAGRAPH_WIDTH + 1);
        fprintf(stream, "  %.*s\n", (int)(space - text), text);
        text = space + 1;
    }
    fprintf(stream, "  %s\n", text);
}

void check_print_omission(size_t rows, size_t limit, FILE *stream)
{
    if (check_rows_shown(rows, limit) < rows)
        fprintf(stream, "(%s more; --limit 0 shows all)\n", format_count(rows - limit).text);
}

static void print_gaps(const struct profile *profile, const struct findings *findings,
                       uint64_t samples, size_t limit, FILE *stream)
{
    OWNED(table) *table = table_new();
    table_add_column(table, "Share", COLUMN_NUMBER);
    table_add_column(table, "Samples", COLUMN_NUMBER);
    table_add_column(table, "Reason", COLUMN_TEXT);
    table_add_column(table, "Last function", COLUMN_TEXT);
    table_add_column(table, "File", COLUMN_TEXT);
    for (size_t i = 0; i < check_rows_shown(findings->gaps.count, limit); i++) {
        const struct gap *gap = &findings->gaps.items[i];
        table_add_share(table, gap->samples, samples);
        table_add_count(table, gap->samples);
        table_add(table, "%s", unspool_stop_name(gap->stop));
        table_add(table, "%s", gap->function ?: "-");
        table_add(table, "%s", gap->file ?: "-");
    }
    fputc('\n', stream);
    table_print(table, stream);
    check_print_omission(findings->gaps.count, limit, stream);

    bool is_explained[UNSPOOL_STOP_COUNT + 1] = {0};
    VEC_FOREACH(gap, &findings->gaps) {
        if (!is_explained[gap->stop]) {
            fprintf(stream, "\n%s:\n", unspool_stop_name(gap->stop));
            g_autofree char *remedy = remedy_for(gap->stop, profile->read_obstacles);
            print_indented(remedy, stream);
        }
        is_explained[gap->stop] = true;
    }
}

static void print_methods(const struct findings *findings, FILE *stream)
{
    OWNED(table) *table = table_new();
    table_add_column(table, "Share", COLUMN_NUMBER);
    table_add_column(table, "Frames", COLUMN_NUMBER);
    table_add_column(table, "Found by", COLUMN_TEXT);
    for (enum unspool_method method = 0; method < UNSPOOL_METHOD_COUNT; method++) {
        if (findings->frames_by_method[method]) {
            table_add_share(table, findings->frames_by_method[method], findings->frames);
            table_add_count(table, findings->frames_by_method[method]);
            table_add(table, "%s", unspool_method_name(method));
        }
    }
    fputc('\n', stream);
    table_print(table, stream);
}

static void print_text(const struct profile *profile, uint32_t event,
                       const struct findings *findings, size_t limit, FILE *stream)
{
    const struct profile_event *shown = &profile->events.items[event];
    uint64_t whole = shown->samples - shown->incomplete;
    // Rounded down, so that 100% means all.
    uint64_t hundredths = shown->samples ? whole * 10000 / shown->samples : 0;
    fprintf(stream, "%s of %s stacks are whole (%.2f%%).\n", format_count(whole).text,
            format_count(shown->samples).text, (double)hundredths / 100);
    if (findings->gaps.count)
        print_gaps(profile, findings, shown->samples, limit, stream);
    if (findings->frames)
        print_methods(findings, stream);
}

void check_print(const struct profile *profile, uint32_t event, size_t limit,
                 enum table_format format, FILE *stream)
{
    struct findings findings = {0};
    count_frames(profile, event, &findings);
    group_gaps(profile, event, &findings);
    (format == FORMAT_JSON ? print_json : print_text)(profile, event, &findings, limit, stream);
    vec_free(&findings.gaps);
}
