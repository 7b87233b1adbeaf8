// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/naming.h"

#include "profile/short_name.h"
#include "symbols/demangle.h"

// The frames of one place, outermost first.
struct frame_range {
    uint32_t first, count;
};

struct naming {
    struct profile *profile;
    const struct symbols *symbols;
    bool full_names;
    // The symbolizer's strings are told apart by address, which spares most of the hashing.
    struct idmap object_by_raw_path, object_by_path, object_names, function_by_raw_name,
        function_by_name, file_by_raw_path, range_by_point;
    VEC(const char *) files;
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

static uint32_t intern_function(struct naming *naming, struct function function)
{
    struct profile *profile = naming->profile;
    uint32_t id = idmap_intern(&naming->function_by_name, (uintptr_t)function.name, function.object,
                               profile->functions.count);
    if (id == profile->functions.count)
        vec_push(&profile->functions, function);
    return id;
}

// The instances of a template are often folded, and have one short name.
static char *short_folded_name(const char *const *names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree const char **distinct = g_new0(const char *, g_strv_length((char **)names) + 1);
    for (size_t count = 0; *names; names++) {
        g_autofree char *shortened = short_name(*names);
        if (!g_hash_table_contains(seen, shortened)) {
            distinct[count++] = shortened;
            g_hash_table_add(seen, g_steal_pointer(&shortened));
        }
    }
    return join_folded_names(distinct);
}

// `folded` lists the functions that `raw` stands for, or is NULL.
static uint32_t function_of(struct naming *naming, const char *raw, const char *const *folded,
                            uint32_t object, enum code_kind code)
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
    if (code == CODE_USER && !naming->full_names && strpbrk(function.name, "<([")) {
        g_autofree char *shortened =
            folded ? short_folded_name(folded) : short_name(function.full_name);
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
    for (size_t i = 0; i < count; i++)
        function->aliases[i] = profile_string(naming->profile, aliases[i]);
}

// If the folded functions are shown under one name, they are instances of one template, and the
// line that is known of any of them holds for all.
static const struct source_frame *shared_line(const struct naming *naming,
                                              const struct resolution *folded, uint32_t function)
{
    g_autofree char *first = short_name(folded->aliases[0]);
    if (!g_str_equal(first, naming->profile->functions.items[function].name))
        return folded->frames;
    for (size_t i = 0; folded->aliases[i]; i++) {
        const struct resolution *twin = &folded->twins[i];
        if (twin->frames[twin->frame_count - 1].line)
            return &twin->frames[twin->frame_count - 1];
    }
    return folded->frames;
}

// A frame that was put back has its function's first byte if any of several jumps or calls may be
// the one. Then neither inlined calls nor lines are known.
static bool is_vague_place(enum unspool_method method, bool is_kernel, uint64_t function_offset)
{
    return !function_offset &&
           (method == UNSPOOL_METHOD_TAIL_CALL || (method == UNSPOOL_METHOD_ANALYSIS && is_kernel));
}

bool frame_is_vague(const struct profile *profile, const struct frame *frame)
{
    bool is_kernel = profile->functions.items[frame->function].kind == FUNCTION_KERNEL;
    return is_vague_place(frame->method, is_kernel, frame->function_offset);
}

static void add_code_frames(struct naming *naming, const struct resolution *resolution,
                            enum code_kind code, enum unspool_method method)
{
    uint32_t object = object_of(naming, resolution);
    bool is_vague = is_vague_place(method, code == CODE_KERNEL, resolution->function_offset);
    uint32_t innermost = is_vague ? resolution->frame_count - 1 : 0;
    for (uint32_t i = resolution->frame_count; i-- > innermost;) {
        const struct source_frame *source = &resolution->frames[i];
        uint32_t function = function_of(
            naming, source->function, resolution->twins ? resolution->aliases : NULL, object, code);
        if (resolution->twins)
            source = shared_line(naming, resolution, function);
        struct frame frame = {
            .function = function,
            .line = is_vague ? 0 : source->line,
            .file = file_of(naming, source->file),
            .address = resolution->address,
            .function_offset = resolution->function_offset,
            .method = method,
            .is_inlined = i + 1 < resolution->frame_count,
            .is_tail_call = method == UNSPOOL_METHOD_TAIL_CALL && i == innermost,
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

// Which of the functions that were folded a call was meant for; or NO_ID.
static uint32_t choose_twin(const struct resolution *folded, const char *callee)
{
    uint32_t chosen = NO_ID;
    for (uint32_t i = 0; folded->twins && callee && folded->aliases[i]; i++) {
        if (!name_is_core_of(callee, folded->aliases[i]))
            continue;
        if (chosen != NO_ID) // overloads, of which the call site gives only the name
            return NO_ID;
        chosen = i;
    }
    return chosen;
}

static struct resolution resolution_of(const struct naming *naming, uint32_t place, uint32_t twin)
{
    struct resolution resolution = *symbols_resolution(naming->symbols, place);
    if (twin != NO_ID) {
        resolution.frames = resolution.twins[twin].frames;
        resolution.frame_count = resolution.twins[twin].frame_count;
        resolution.aliases = NULL;
        resolution.twins = NULL;
    }
    return resolution;
}

// `*callee` is what the source calls at the caller's place, and becomes what it calls at this one.
static struct frame_range frames_of(struct naming *naming, const struct node *node,
                                    const char **callee)
{
    const struct resolution *whole =
        node->place == NO_ID ? NULL : symbols_resolution(naming->symbols, node->place);
    uint32_t twin = whole ? choose_twin(whole, *callee) : NO_ID;
    *callee = twin != NO_ID ? whole->twins[twin].callee : whole ? whole->callee : NULL;
    uint32_t id = idmap_intern(&naming->range_by_point, (uint64_t)twin << 32 | node->place,
                               node->detail, naming->ranges.count);
    if (id == naming->ranges.count) {
        uint32_t first = naming->profile->frames.count;
        if (whole) {
            struct resolution resolution = resolution_of(naming, node->place, twin);
            add_code_frames(naming, &resolution, symbols_kind(naming->symbols, node->place),
                            node->detail);
        } else {
            add_marker_frame(naming, node->detail);
        }
        vec_push(&naming->ranges,
                 (struct frame_range){first, naming->profile->frames.count - first});
    }
    return naming->ranges.items[id];
}

static void find_callees_where_folded(const struct interner *interner, const bool *is_used)
{
    g_autofree bool *wanted = NULL;
    VEC_FOREACH(node, &interner->nodes) {
        if (!is_used[node - interner->nodes.items] || node->place == NO_ID ||
            node->caller == NO_ID || !symbols_resolution(interner->symbols, node->place)->twins)
            continue;
        uint32_t caller = interner->nodes.items[node->caller].place;
        wanted = wanted ?: g_new0(bool, symbols_place_count(interner->symbols));
        if (caller != NO_ID)
            wanted[caller] = true;
    }
    if (wanted)
        symbols_find_callees(interner->symbols, wanted);
}

// Returns, by node, whether a bucket needs it. The places of those have names afterwards.
static bool *name_used_places(const struct profile *profile, const struct interner *interner)
{
    bool *is_used = g_new0(bool, interner->nodes.count + 1);
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID)
            is_used[bucket->stack] = true;
    }
    g_autofree bool *wanted = g_new0(bool, symbols_place_count(interner->symbols) + 1);
    for (size_t i = interner->nodes.count; i-- > 0;) {
        const struct node *node = &interner->nodes.items[i];
        if (is_used[i] && node->caller != NO_ID)
            is_used[node->caller] = true;
        if (is_used[i] && node->place != NO_ID)
            wanted[node->place] = true;
    }
    symbols_resolve(interner->symbols, wanted);
    find_callees_where_folded(interner, is_used);
    return is_used;
}

static const char *outermost_name(const struct naming *naming, const struct node *node)
{
    const struct resolution *resolution = symbols_resolution(naming->symbols, node->place);
    return resolution->frames[resolution->frame_count - 1].function;
}

// The stack on which a node's frames stand. A jump to a piece that the compiler has split off the
// function, which has the function's name, is no call.
static uint32_t stack_of_caller(const struct naming *naming, const struct node *node,
                                const struct node *caller, uint32_t stack)
{
    if (node->place == NO_ID || caller->place == NO_ID ||
        caller->detail != UNSPOOL_METHOD_TAIL_CALL ||
        profile_leaf(naming->profile, stack)->is_inlined)
        return stack;
    bool is_piece = g_str_equal(outermost_name(naming, caller), outermost_name(naming, node));
    return is_piece ? naming->profile->stacks.items[stack].caller : stack;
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
    vec_free(&naming->ranges);
}

void profile_name_stacks(struct profile *profile, const struct interner *interner, bool full_names)
{
    CLEANUP(naming_clear)
    struct naming naming = {profile, interner->symbols, .full_names = full_names};
    g_autofree bool *is_used = name_used_places(profile, interner);
    g_autofree uint32_t *stacks = g_new0(uint32_t, interner->nodes.count + 1); // by node
    g_autofree const char **callees = g_new0(const char *, interner->nodes.count + 1);
    for (size_t i = 0; i < interner->nodes.count; i++) {
        const struct node *node = &interner->nodes.items[i];
        if (!is_used[i])
            continue;
        callees[i] = node->caller == NO_ID ? NULL : callees[node->caller];
        struct frame_range range = frames_of(&naming, node, &callees[i]);
        stacks[i] = node->caller == NO_ID
                        ? NO_ID
                        : stack_of_caller(&naming, node, &interner->nodes.items[node->caller],
                                          stacks[node->caller]);
        for (uint32_t frame = range.first; frame < range.first + range.count; frame++)
            stacks[i] = vec_push(&profile->stacks, (struct stack){stacks[i], frame});
    }
    VEC_FOREACH(bucket, &profile->buckets) {
        if (bucket->stack != NO_ID)
            bucket->stack = stacks[bucket->stack];
    }
}
