// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/naming.h"

#include "profile/short_name.h"

struct verdict {
    bool is_hidden, is_focus;
};

// The frames of one place, outermost first.
struct frame_range {
    uint32_t first, count;
};

struct naming {
    struct profile *profile;
    const struct load_options *options;
    // The symbolizer's strings are told apart by address, which spares most of the hashing.
    struct idmap object_by_raw_path, object_by_path, object_names, function_by_raw_name,
        function_by_name, file_by_raw_path, range_by_point;
    VEC(const char *) files;
    VEC(struct verdict) verdicts; // by function
    VEC(struct frame_range) ranges;
};

static uint32_t object_of(struct naming *naming, const struct resolution *resolution)
{
    struct profile *profile = naming->profile;
    uintptr_t raw = (uintptr_t)resolution->object_path;
    uint32_t id = idmap_find(&naming->object_by_raw_path, raw, 0);
    if (id != NO_ID)
        return id;
    const char *path = profile_string(profile, resolution->object_path);
    struct cursor build_id = cursor_over(resolution->build_id.bytes, BUILD_ID_MAX);
    id = idmap_intern(&naming->object_by_path, (uintptr_t)path, cursor_u32(&build_id),
                      profile->objects.count);
    if (id == profile->objects.count) {
        const char *slash = strrchr(path, '/');
        const char *name = slash ? profile_string(profile, slash + 1) : path;
        uint32_t name_id = idmap_intern(&naming->object_names, (uintptr_t)name, 0, id + 1);
        vec_push(&profile->objects, (struct object){path, name, resolution->build_id, name_id});
    }
    return idmap_intern(&naming->object_by_raw_path, raw, 0, id);
}

static const char *file_of(struct naming *naming, const char *raw)
{
    if (!raw)
        return NULL;
    uint32_t id = idmap_intern(&naming->file_by_raw_path, (uintptr_t)raw, 0, naming->files.count);
    if (id == naming->files.count)
        vec_push(&naming->files, profile_string(naming->profile, raw));
    return naming->files.items[id];
}

static bool matches(const GRegex *pattern, const char *name)
{
    return pattern && g_regex_match(pattern, name, 0, NULL);
}

static uint32_t intern_function(struct naming *naming, struct function function)
{
    struct profile *profile = naming->profile;
    uint32_t id = idmap_intern(&naming->function_by_name, (uintptr_t)function.name, function.object,
                               profile->functions.count);
    if (id == profile->functions.count) {
        vec_push(&profile->functions, function);
        // Patterns see the name as it is shown, so 'std::' spares a function with std:: arguments.
        vec_push(&naming->verdicts,
                 (struct verdict){function.kind != FUNCTION_INCOMPLETE &&
                                      matches(naming->options->hide, function.name),
                                  matches(naming->options->focus, function.name)});
    }
    return id;
}

static uint32_t function_of(struct naming *naming, const char *raw, uint32_t object,
                            enum code_kind code)
{
    uint32_t id = idmap_find(&naming->function_by_raw_name, (uintptr_t)raw, object);
    if (id != NO_ID)
        return id;
    struct function function = {
        .full_name = profile_string(naming->profile, raw),
        .object = object,
        .kind = code == CODE_KERNEL ? FUNCTION_KERNEL
                : code == CODE_JIT  ? FUNCTION_JIT
                                    : FUNCTION_USER,
    };
    function.name = function.full_name;
    if (code == CODE_USER && !naming->options->full_names && strpbrk(function.name, "<([")) {
        g_autofree char *shortened = short_name(function.full_name);
        function.name = profile_string(naming->profile, shortened);
    }
    return idmap_intern(&naming->function_by_raw_name, (uintptr_t)raw, object,
                        intern_function(naming, function));
}

static void add_aliases(struct naming *naming, uint32_t id, const char *const *aliases)
{
    struct function *function = &naming->profile->functions.items[id];
    if (!aliases || function->aliases)
        return;
    size_t count = g_strv_length((char **)aliases);
    function->aliases = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *alias = function->aliases[i] = profile_string(naming->profile, aliases[i]);
        naming->verdicts.items[id].is_hidden |= matches(naming->options->hide, alias);
        naming->verdicts.items[id].is_focus |= matches(naming->options->focus, alias);
    }
}

static void add_code_frames(struct naming *naming, const struct resolution *resolution,
                            enum code_kind code, enum unspool_method method)
{
    uint32_t object = object_of(naming, resolution);
    for (uint32_t i = resolution->frame_count; i-- > 0;) {
        const struct source_frame *source = &resolution->frames[i];
        struct frame frame = {
            .function = function_of(naming, source->function, object, code),
            .line = source->line,
            .file = file_of(naming, source->file),
            .address = resolution->address,
            .function_offset = resolution->function_offset,
            .method = method,
            .is_inlined = i + 1 < resolution->frame_count,
        };
        if (!frame.is_inlined)
            add_aliases(naming, frame.function, resolution->aliases);
        vec_push(&naming->profile->frames, frame);
    }
}

static void add_marker_frame(struct naming *naming, enum marker marker)
{
    bool is_wait = marker >= MARKER_BLOCKED;
    g_autofree char *text =
        is_wait ? g_strdup(marker == MARKER_BLOCKED ? "[blocked]" : "[preempted]")
                : g_strdup_printf("[incomplete: %s]", unspool_stop_name((enum unspool_stop)marker));
    const char *name = profile_string(naming->profile, text);
    struct function function = {name, name, NULL, NO_ID,
                                is_wait ? FUNCTION_WAIT : FUNCTION_INCOMPLETE};
    vec_push(&naming->profile->frames,
             (struct frame){.function = intern_function(naming, function)});
}

// The places that the buckets need, in the order of the interner's, with their names.
struct named_places {
    uint32_t *index; // by the interner's number
    VEC(struct place) places;
    struct resolution *resolutions;
};

static struct frame_range frames_of(struct naming *naming, const struct named_places *named,
                                    const struct node *node)
{
    uint32_t id =
        idmap_intern(&naming->range_by_point, node->place, node->detail, naming->ranges.count);
    if (id == naming->ranges.count) {
        uint32_t first = naming->profile->frames.count;
        if (node->place == NO_ID) {
            add_marker_frame(naming, node->detail);
        } else {
            uint32_t index = named->index[node->place];
            add_code_frames(naming, &named->resolutions[index], named->places.items[index].kind,
                            node->detail);
        }
        vec_push(&naming->ranges,
                 (struct frame_range){first, naming->profile->frames.count - first});
    }
    return naming->ranges.items[id];
}

struct node_fate {
    uint32_t stack;
    bool is_used, is_in_focus;
};

static void name_used_places(const struct profile *profile, const struct interner *interner,
                             struct node_fate *fates, struct named_places *named)
{
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID)
            fates[bucket->stack].is_used = true;
    }
    named->index = g_new0(uint32_t, interner->places.count + 1);
    for (size_t i = interner->nodes.count; i-- > 0;) {
        const struct node *node = &interner->nodes.items[i];
        if (fates[i].is_used && node->caller != NO_ID)
            fates[node->caller].is_used = true;
        if (fates[i].is_used && node->place != NO_ID)
            named->index[node->place] = 1;
    }
    for (size_t i = 0; i < interner->places.count; i++) {
        if (named->index[i])
            named->index[i] = vec_push(&named->places, interner->places.items[i]);
    }
    named->resolutions = g_new0(struct resolution, named->places.count + 1);
    symbols_resolve(interner->symbols, named->places.items, named->places.count,
                    named->resolutions);
}

static struct node_fate push_frames(struct naming *naming, struct node_fate fate,
                                    struct frame_range range)
{
    struct profile *profile = naming->profile;
    for (uint32_t frame = range.first; frame < range.first + range.count; frame++) {
        struct verdict verdict = naming->verdicts.items[profile->frames.items[frame].function];
        fate.is_in_focus |= verdict.is_focus;
        // The outermost frame has no caller to take its weight.
        if (!verdict.is_hidden || fate.stack == NO_ID)
            fate.stack = vec_push(&profile->stacks, (struct stack){fate.stack, frame});
    }
    return fate;
}

static void naming_clear(struct naming *naming)
{
    idmap_clear(&naming->object_by_raw_path);
    idmap_clear(&naming->object_by_path);
    idmap_clear(&naming->object_names);
    idmap_clear(&naming->function_by_raw_name);
    idmap_clear(&naming->function_by_name);
    idmap_clear(&naming->file_by_raw_path);
    idmap_clear(&naming->range_by_point);
    vec_free(&naming->files);
    vec_free(&naming->verdicts);
    vec_free(&naming->ranges);
}

void profile_name_stacks(struct profile *profile, const struct interner *interner,
                         const struct load_options *options)
{
    CLEANUP(naming_clear) struct naming naming = {.profile = profile, .options = options};
    g_autofree struct node_fate *fates = g_new0(struct node_fate, interner->nodes.count + 1);
    struct named_places named = {0};
    name_used_places(profile, interner, fates, &named);

    const struct node_fate outside = {.stack = NO_ID, .is_in_focus = !options->focus};
    for (size_t i = 0; i < interner->nodes.count; i++) {
        const struct node *node = &interner->nodes.items[i];
        if (fates[i].is_used)
            fates[i] = push_frames(&naming, node->caller == NO_ID ? outside : fates[node->caller],
                                   frames_of(&naming, &named, node));
    }
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID)
            bucket->stack = fates[bucket->stack].is_in_focus ? fates[bucket->stack].stack : NO_ID;
    }
    g_free(named.index);
    g_free(named.resolutions);
    vec_free(&named.places);
}
