// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/folded.h"

#include "profile/call_tree.h"
#include "profile/shaping.h"
#include "profile/short_name.h"

enum {
    // Half of all stacks are not seen this often, so weights like these are periods.
    SMALLEST_PERIOD = 10000,
};

struct parser {
    struct profile *profile;
    const struct load_options *options;
    GHashTable *frames; // by their text, one more than their index
    uint64_t weight;
    struct idmap stack_ids;
};

static uint32_t add_frame(struct parser *parser, const char *text)
{
    struct profile *profile = parser->profile;
    const struct load_options *options = parser->options;
    g_autofree char *name = g_strdup(text);
    enum label_kind kind = g_str_has_prefix(name, "[incomplete") ? LABEL_INCOMPLETE : LABEL_USER;
    if (g_str_equal(name, "[blocked]") || g_str_equal(name, "[preempted]"))
        kind = LABEL_WAIT;
    for (enum label_kind marked = 0; marked < LABEL_COUNT; marked++) {
        if (*label_suffix(marked) && g_str_has_suffix(text, label_suffix(marked))) {
            name[strlen(name) - strlen(label_suffix(marked))] = '\0';
            kind = marked;
        }
    }
    bool is_inlined = kind == LABEL_INLINED;
    g_autofree char *shown = options->full_names || kind == LABEL_JIT ? NULL : short_name(name);
    struct function function = {
        .name = profile_string(profile, shown ?: name),
        .full_name = profile_string(profile, name),
        .object = NO_ID,
        .kind = is_inlined ? FUNCTION_USER : (enum function_kind)kind,
    };
    struct frame frame = {vec_push(&profile->functions, function), .is_inlined = is_inlined};
    return vec_push(&profile->frames, frame);
}

static uint32_t find_frame(struct parser *parser, const char *text)
{
    uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(parser->frames, text)) - 1;
    if (frame == NO_ID) {
        frame = add_frame(parser, text);
        g_hash_table_insert(parser->frames, g_strdup(text), GUINT_TO_POINTER(frame + 1));
    }
    return frame;
}

static uint32_t add_stack(struct parser *parser, uint32_t caller, uint32_t frame)
{
    struct profile *profile = parser->profile;
    uint32_t id = idmap_intern(&parser->stack_ids, frame, caller, profile->stacks.count);
    if (id == profile->stacks.count)
        vec_push(&profile->stacks, (struct stack){caller, frame});
    return id;
}

static struct error *parse_weight(const char *text, uint64_t *weight)
{
    guint64 value;
    if (!g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, &value, NULL))
        return error_new("expected frames, a space and a whole number, as in 'main;work 12'");
    *weight = value;
    return NULL;
}

static struct error *parse_line(struct parser *parser, char *line)
{
    char *number = line + strlen(line);
    while (number > line && !g_ascii_isspace(number[-1]))
        number--;
    if (*line == '#' && !strchr(line, ';'))
        return NULL;
    uint64_t weight = 0;
    TRY(parse_weight(number > line ? number : "", &weight));
    if (weight > INT64_MAX - parser->weight)
        return error_new("the weights add up to more than 2^63");
    number[-1] = '\0';

    uint32_t stack = NO_ID;
    for (char *rest = line; rest;)
        stack = add_stack(parser, stack, find_frame(parser, g_strchomp(strsep(&rest, ";"))));
    parser->profile->recorded.samples += weight > 0;
    parser->weight += weight;
    if (weight)
        vec_push(&parser->profile->buckets, (struct bucket){.stack = stack, .weight = weight});
    return NULL;
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// Folded text does not say what its weights count. Where they are periods, the lighter lines are
// taken for single samples.
static uint64_t estimate_period(const struct profile *profile)
{
    OWNED_VEC(uint64_t) weights = {0};
    VEC_FOREACH(bucket, &profile->buckets)
        vec_push(&weights, bucket->weight);
    vec_sort(&weights, compare_weights);
    return weights.count && weights.items[weights.count / 2] >= SMALLEST_PERIOD
               ? weights.items[weights.count / 4]
               : 1;
}

static void count_samples(struct profile *profile)
{
    uint64_t period = estimate_period(profile);
    VEC_FOREACH(bucket, &profile->buckets)
        bucket->samples = MAX(bucket->weight / period, 1);
}

// Returns a new string, or NULL for what is no text.
static char *decode(const char *bytes, size_t size)
{
    if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
        return g_convert(bytes, size, "UTF-8", "UTF-16", NULL, NULL, NULL);
    return memchr(bytes, '\0', size) ? NULL : g_strndup(bytes, size);
}

struct error *folded_parse(const char *text, size_t size, const struct load_options *options,
                           struct profile **result)
{
    g_autofree char *decoded = decode(text, size);
    if (!decoded)
        return error_new("this is neither a perf.data file nor folded text");
    OWNED(profile) *profile = profile_new();
    vec_push(&profile->events, (struct profile_event){.name = "folded stacks"});
    vec_push(&profile->shown, 0);
    vec_push(&profile->threads, (struct thread){0});
    g_autoptr(GHashTable) frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct parser parser = {profile, options, .frames = frames};

    struct error *error = NULL;
    const char *line_end = strchr(decoded, '\n') ? "\n" : "\r";
    char *rest = decoded;
    for (size_t number = 1; rest && !error; number++) {
        char *line = strsep(&rest, line_end);
        // Files that were joined have a byte-order mark at the start of each part.
        line = g_strstrip(line + (g_str_has_prefix(line, "\ufeff") ? 3 : 0));
        if (*line)
            error = error_wrap(parse_line(&parser, line), "line %zu", number);
    }
    idmap_clear(&parser.stack_ids);
    TRY(error);
    profile_shape(profile, &options->selection);
    count_samples(profile);
    profile_total_events(profile);
    *result = g_steal_pointer(&profile);
    return NULL;
}
