// SPDX-License-Identifier: GPL-3.0-or-later
// pprof's gzipped protocol buffer. Messages that follow each other read as one, so each item is
// written as a small profile of its own as soon as it is known.
#include "profile/totals.h"
#include "views/export/export.h"
#include "views/export/pprof.pb-c.h"
#include "views/summary.h"

#include <zlib.h>

#define MESSAGE(type, name, ...) \
    (&(Pprof__##type){.base = PROTOBUF_C_MESSAGE_INIT(&pprof__##name##__descriptor), __VA_ARGS__})
#define WRITE(writer, ...) write_message(writer, MESSAGE(Profile, profile, __VA_ARGS__))

enum {
    GZIP_WINDOW_BITS = 15 + 16
};

struct writer {
    z_stream gzip;
    FILE *stream;
    const struct profile *profile;
    GHashTable *string_ids;
    struct idmap function_ids, location_ids, inline_chains;
};

static void drain(struct writer *writer, int flush)
{
    do {
        uint8_t block[1 << 14];
        writer->gzip.next_out = block;
        writer->gzip.avail_out = sizeof block;
        deflate(&writer->gzip, flush);
        fwrite(block, 1, sizeof block - writer->gzip.avail_out, writer->stream);
    } while (!writer->gzip.avail_out);
}

static void write_message(struct writer *writer, const Pprof__Profile *message)
{
    size_t size = pprof__profile__get_packed_size(message);
    g_autofree uint8_t *bytes = g_malloc(size);
    writer->gzip.next_in = bytes;
    writer->gzip.avail_in = pprof__profile__pack(message, bytes);
    drain(writer, Z_NO_FLUSH);
    writer->gzip.next_in = NULL;
}

static int64_t find_string(struct writer *writer, const char *text)
{
    void *id;
    if (!g_hash_table_lookup_extended(writer->string_ids, text, NULL, &id)) {
        id = GUINT_TO_POINTER(g_hash_table_size(writer->string_ids));
        g_hash_table_insert(writer->string_ids, g_strdup(text), id);
        WRITE(writer, .n_string_table = 1, .string_table = (char **)&text);
    }
    return GPOINTER_TO_UINT(id);
}

static uint64_t find_function(struct writer *writer, const struct frame *frame)
{
    size_t fresh = writer->function_ids.count + 1;
    uint32_t id =
        idmap_intern(&writer->function_ids, (uintptr_t)frame->file, frame->function, fresh);
    if (id == fresh) {
        const struct function *function = &writer->profile->functions.items[frame->function];
        Pprof__Function *message = MESSAGE(Function, function, .id = id);
        message->name = find_string(writer, function->name);
        // pprof rewrites a name that equals its system name.
        if (function->full_name != function->name)
            message->system_name = find_string(writer, function->full_name);
        message->filename = find_string(writer, frame->file ?: "");
        WRITE(writer, .n_function = 1, .function = &message);
    }
    return id;
}

static void write_location(struct writer *writer, uint32_t id, uint32_t stack, size_t count)
{
    const struct profile *profile = writer->profile;
    const struct frame *leaf = profile_leaf(profile, stack);
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
    g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, count);
    for (size_t i = 0; i < count; i++, stack = profile->stacks.items[stack].caller) {
        const struct frame *frame = profile_leaf(profile, stack);
        lines[i] =
            *MESSAGE(Line, line, .function_id = find_function(writer, frame), .line = frame->line);
        pointers[i] = &lines[i];
    }
    uint32_t mapping = profile->functions.items[leaf->function].object + 1; // NO_ID becomes 0
    Pprof__Location *location =
        MESSAGE(Location, location, .id = id, .mapping_id = mapping, .address = leaf->address,
                .n_line = count, .line = pointers);
    WRITE(writer, .n_location = 1, .location = &location);
}

// A location is a function and all that is inlined into it at one address. Moves past them.
static uint64_t find_location(struct writer *writer, uint32_t *stack)
{
    const struct profile *profile = writer->profile;
    uint32_t first = *stack, chain = NO_ID;
    size_t count = 0;
    const struct frame *frame;
    do {
        frame = profile_leaf(profile, *stack);
        chain = idmap_intern(&writer->inline_chains, (uintptr_t)frame, chain,
                             writer->inline_chains.count);
        count++;
        *stack = profile->stacks.items[*stack].caller;
    } while (frame->is_inlined && *stack != NO_ID &&
             profile_leaf(profile, *stack)->address == frame->address);

    size_t fresh = writer->location_ids.count + 1;
    uint32_t id = idmap_intern(&writer->location_ids, chain, 0, fresh);
    if (id == fresh)
        write_location(writer, id, first, count);
    return id;
}

static Pprof__Label make_label(struct writer *writer, const char *key, const char *value)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = find_string(writer, key);
    label.str = find_string(writer, value);
    return label;
}

static void write_sample(struct writer *writer, const struct bucket *bucket)
{
    OWNED_VEC(uint64_t) locations = {0};
    for (uint32_t stack = bucket->stack; stack != NO_ID;)
        vec_push(&locations, find_location(writer, &stack));
    const struct thread *thread = &writer->profile->threads.items[bucket->thread];
    g_autofree char *pid = g_strdup_printf("%d", thread->pid);
    g_autofree char *tid = g_strdup_printf("%d", thread->tid);
    Pprof__Label name_label = make_label(writer, "thread", thread->comm);
    Pprof__Label pid_label = make_label(writer, "pid", pid);
    Pprof__Label tid_label = make_label(writer, "tid", tid);
    Pprof__Label *labels[] = {&name_label, &pid_label, &tid_label};
    int64_t values[] = {bucket->samples, MIN(bucket->weight, INT64_MAX)};
    Pprof__Sample *sample =
        MESSAGE(Sample, sample, .n_location_id = locations.count, .location_id = locations.items,
                .n_value = 2, .value = values, .n_label = 3, .label = labels);
    WRITE(writer, .n_sample = 1, .sample = &sample);
}

// Prefers a program to a library, and that to the kernel or generated code.
static int rank_as_program(const struct profile *profile, const struct function *function)
{
    const char *name = function_file_name(profile, function);
    if (function->kind != FUNCTION_USER || *name == '[')
        return 0;
    return g_str_has_suffix(name, ".so") || strstr(name, ".so.") ? 1 : 2;
}

// The object of the program with the most weight.
static uint32_t find_program(const struct profile *profile, uint32_t event)
{
    OWNED(totals) *totals = totals_new(profile, event, &(struct total_keys){{KEY_DSO}, 1});
    uint32_t program = 0;
    uint64_t most = 0;
    int best = 0;
    VEC_FOREACH(row, &totals->rows) {
        const struct function *function =
            &profile->functions.items[profile->frames.items[row->frame].function];
        int rank = rank_as_program(profile, function);
        if (rank && (COMPARE(rank, best) ?: COMPARE(row->total, most)) > 0) {
            program = function->object;
            most = row->total;
            best = rank;
        }
    }
    return program;
}

// Addresses are those of the files, so each mapping starts at 0.
static void write_mappings(struct writer *writer, uint32_t event)
{
    const struct profile *profile = writer->profile;
    g_autofree uint64_t *limits = g_new0(uint64_t, profile->objects.count);
    VEC_FOREACH(frame, &profile->frames) {
        uint32_t object = profile->functions.items[frame->function].object;
        if (object != NO_ID)
            limits[object] = MAX(limits[object], frame->address + 1);
    }
    uint32_t program = find_program(profile, event); // pprof takes the first mapping for it
    for (size_t written = 0; written < profile->objects.count; written++) {
        size_t i = (program + written) % profile->objects.count;
        const struct object *object = &profile->objects.items[i];
        Pprof__Mapping *mapping =
            MESSAGE(Mapping, mapping, .id = i + 1, .memory_limit = limits[i], .has_functions = true,
                    .has_filenames = true, .has_line_numbers = true, .has_inline_frames = true);
        mapping->filename = find_string(writer, object->path);
        mapping->build_id = find_string(writer, build_id_format(&object->build_id).text);
        WRITE(writer, .n_mapping = 1, .mapping = &mapping);
    }
}

static Pprof__ValueType make_type(struct writer *writer, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = find_string(writer, type);
    value.unit = find_string(writer, unit);
    return value;
}

static void write_header(struct writer *writer, uint32_t event)
{
    const struct profile *profile = writer->profile;
    const struct profile_event *shown = &profile->events.items[event];
    find_string(writer, "");
    // Stores of profiles know CPU time by this name.
    bool is_cpu_time = weighs_time(profile, event) && strstr(shown->name, "-clock");
    Pprof__ValueType samples = make_type(writer, "samples", "count");
    Pprof__ValueType weight = make_type(writer, is_cpu_time ? "cpu" : shown->name,
                                        shown->weighs_latency         ? "cycles"
                                        : weighs_time(profile, event) ? "nanoseconds"
                                                                      : "count");
    Pprof__ValueType *types[] = {&samples, &weight};
    g_autofree char *summary = summary_text(profile, event);
    int64_t comment = find_string(writer, summary);
    WRITE(writer, .n_sample_type = 2, .sample_type = types, .period_type = &weight,
          .period = shown->samples ? shown->weight / shown->samples : 0,
          .duration_nanos = profile->last_time - profile->first_time, .n_comment = 1,
          .comment = &comment);
}

void export_pprof(const struct profile *profile, uint32_t event, FILE *stream)
{
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct writer writer = {.stream = stream, .profile = profile, .string_ids = strings};
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    write_header(&writer, event);
    write_mappings(&writer, event);
    VEC_FOREACH(bucket, &profile->buckets)
        if (bucket->event == event)
            write_sample(&writer, bucket);
    drain(&writer, Z_FINISH);
    deflateEnd(&writer.gzip);
    idmap_clear(&writer.function_ids);
    idmap_clear(&writer.location_ids);
    idmap_clear(&writer.inline_chains);
}
