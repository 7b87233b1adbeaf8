// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/symbolizer.h"

#include "base/diag.h"
#include "base/parallel.h"
#include "binaries/debug_file.h"

enum {
    WARNINGS_MAX = 5 // about files that are missing or unchecked
};

// The places within one file.
struct file_job {
    struct binary *binary;
    queries wanted; // by offset, until the file is open
    const char *warning;
};

struct turn {
    uint64_t haste; // those with the lowest go first
    struct file_job *job;
};

struct resolving {
    struct symbols *symbols;
    struct symbols_options options;
    VEC(struct file_job) files;
    VEC(struct turn) turns;
    jit_queries jit;
    kernel_queries kernel;
    const char *kernel_warning;
};

struct symbols *symbols_new(const struct recording *recording, struct binaries *binaries,
                            const struct symbols_options *options)
{
    struct symbols *symbols = g_new0(struct symbols, 1);
    symbols->recording = recording;
    symbols->binaries = binaries;
    symbols->options = *options;
    symbols->arena = arena_new();
    symbols->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    symbols->jit = jit_names_new(recording, &symbols->options, symbols->arena);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    jit_names_free(symbols->jit);
    g_hash_table_unref(symbols->warnings);
    vec_free(&symbols->places);
    idmap_clear(&symbols->place_ids);
    vec_free(&symbols->resolutions);
    vec_free(&symbols->occupants);
    idmap_clear(&symbols->occupant_ids);
    vec_free(&symbols->hit);
    arena_free(symbols->arena);
    g_free(symbols);
}

void symbols_observe(struct symbols *symbols, const struct record *record, const struct task *task)
{
    symbols->kernel = task->kernel;
    if (task->process)
        jit_names_observe(symbols->jit, task->process, record);
}

static struct place_key locate_in_process(struct symbols *symbols, const struct task *task,
                                          uint64_t address, uint64_t time)
{
    const struct mapping *mapping = space_find(task->space, address);
    if (!mapping)
        return (struct place_key){.offset = address, .kind = CODE_UNMAPPED};
    if (mapping_is_generated(mapping))
        return (struct place_key){
            .offset = jit_names_spot(symbols->jit, task->process, address, time), .kind = CODE_JIT};
    uint32_t index = binary_index(mapping->binary);
    vec_extend_to(&symbols->hit, index + 1);
    symbols->hit.items[index] = mapping->binary;
    return (struct place_key){address - mapping->start + mapping->offset, index, CODE_USER};
}

static struct place_key locate_in_kernel(struct symbols *symbols, const struct kernel_view *view,
                                         uint64_t address)
{
    const struct known_function *function = kernel_view_function(view, address);
    struct kernel_occupant occupant = {kernel_view_module(view, address),
                                       function ? &function->symbol : NULL};
    uint32_t id =
        idmap_intern(&symbols->occupant_ids, (uintptr_t)occupant.symbol,
                     occupant.module ? occupant.module->number : 0, symbols->occupants.count);
    if (id == symbols->occupants.count)
        vec_push(&symbols->occupants, occupant);
    symbols->kernel = symbols->kernel ?: view;
    symbols->needs_kernel_files |= !occupant.symbol;
    return (struct place_key){address, id, CODE_KERNEL};
}

struct place symbols_place(struct symbols *symbols, const struct task *task, uint64_t address,
                           bool is_kernel, uint64_t time)
{
    struct place_key key = is_kernel ? locate_in_kernel(symbols, task->kernel, address)
                                     : locate_in_process(symbols, task, address, time);
    uint32_t id = idmap_intern(&symbols->place_ids, key.offset,
                               (uint32_t)key.object << 2 | key.kind, symbols->places.count);
    if (id == symbols->places.count)
        vec_push(&symbols->places, key);
    return (struct place){id, key.kind};
}

uint32_t symbols_place_count(const struct symbols *symbols)
{
    return symbols->places.count;
}

static void resolve_file(struct symbols *symbols, const struct symbols_options *options,
                         struct file_job *job)
{
    OWNED(image) *image = image_open(job->binary);
    struct resolution base = {.object_path = binary_path(job->binary),
                              .build_id = binary_build_id(job->binary),
                              .was_asked_for_callee = options->want_callees};
    VEC_FOREACH(query, &job->wanted) {
        *query->result = base;
        if (image) {
            query->address = image_address_of_offset(image, query->address);
            continue;
        }
        query->result->address = query->address;
        resolution_set_function(query->result,
                                name_by_address(base.object_path, query->address, symbols->arena),
                                symbols->arena);
    }
    if (image)
        job->warning = object_resolve(image, &job->wanted, options, symbols->arena);
}

static void run_job(void *argument, size_t index)
{
    struct resolving *resolving = argument;
    struct symbols *symbols = resolving->symbols;
    if (index < resolving->turns.count)
        resolve_file(symbols, &resolving->options, resolving->turns.items[index].job);
    else if (resolving->kernel.count)
        resolving->kernel_warning =
            kernel_resolve(symbols->recording, symbols->kernel, symbols->binaries,
                           &resolving->kernel, &symbols->options, symbols->arena);
}

// A long job that starts last leaves the other threads idle. The size of the debug file and the
// number of addresses give an idea of the length.
static void choose_turns(struct resolving *resolving)
{
    enum {
        BYTES_LIKE_AN_ADDRESS = 100
    };
    VEC_FOREACH(job, &resolving->files) {
        if (!job->wanted.count)
            continue;
        OWNED_FD debug = binary_open_debug(job->binary, false);
        uint64_t length = MAX(file_size(debug), 0) + job->wanted.count * BYTES_LIKE_AN_ADDRESS;
        vec_push(&resolving->turns, (struct turn){~length, job});
    }
    vec_sort(&resolving->turns, compare_leading_address);
}

static void warn(struct symbols *symbols, const char *warning)
{
    if (warning && g_hash_table_add(symbols->warnings, g_strdup(warning)))
        diag_warn("%s", warning);
}

// A recording from another machine may lack hundreds of files.
static void warn_about_files(const struct resolving *resolving)
{
    size_t lesser = 0;
    VEC_FOREACH(job, &resolving->files) {
        const char *problem = job->wanted.count ? binary_problem(job->binary) : NULL;
        if (problem && (binary_state(job->binary) == BINARY_CHANGED || ++lesser <= WARNINGS_MAX))
            warn(resolving->symbols, problem);
        warn(resolving->symbols, job->warning);
    }
    if (lesser > WARNINGS_MAX)
        diag_warn("%zu more files are missing or unchecked", lesser - WARNINGS_MAX);
}

static void add_query(struct resolving *resolving, struct place_key key, struct resolution *result)
{
    static const struct source_frame unknown = {.function = "[unknown]"};
    // A runtime may announce its code after it has begun to run.
    if (resolving->options.want_callees ? key.kind != CODE_USER || result->was_asked_for_callee
                                        : result->frames && jit_resolution_is_named(result))
        return;
    if (key.kind == CODE_USER && key.object < resolving->files.count)
        vec_push(&resolving->files.items[key.object].wanted,
                 (struct query){.address = key.offset, .result = result});
    else if (key.kind == CODE_KERNEL)
        vec_push(&resolving->kernel,
                 (struct kernel_query){key.offset, resolving->symbols->occupants.items[key.object],
                                       result});
    else if (key.kind == CODE_JIT)
        vec_push(&resolving->jit, (struct jit_query){key.offset, result});
    else
        *result =
            (struct resolution){&unknown, 1, .object_path = "[unknown]", .address = key.offset};
}

static void resolve(struct symbols *symbols, const bool *wanted, bool want_callees)
{
    struct resolving resolving = {.symbols = symbols, .options = symbols->options};
    resolving.options.want_callees = want_callees;
    VEC_FOREACH(binary, &symbols->hit)
        vec_push(&resolving.files, (struct file_job){.binary = *binary});
    vec_extend_to(&symbols->resolutions, symbols->places.count);
    for (size_t i = 0; i < symbols->places.count; i++) {
        if (!wanted || wanted[i])
            add_query(&resolving, symbols->places.items[i], &symbols->resolutions.items[i]);
    }
    warn(symbols, jit_names_resolve(symbols->jit, &resolving.jit));
    choose_turns(&resolving);
    parallel_for(resolving.turns.count + 1, symbols->options.threads, run_job, &resolving);

    warn(symbols, resolving.kernel_warning);
    warn_about_files(&resolving);
    VEC_FOREACH(job, &resolving.files)
        vec_free(&job->wanted);
    vec_free(&resolving.files);
    vec_free(&resolving.turns);
    vec_free(&resolving.jit);
    vec_free(&resolving.kernel);
}

void symbols_resolve(struct symbols *symbols, const bool *wanted)
{
    resolve(symbols, wanted, false);
}

void symbols_find_callees(struct symbols *symbols, const bool *wanted)
{
    resolve(symbols, wanted, true);
}

void symbols_add_generated_lines(struct symbols *symbols)
{
    CLEANUP(vec_cleanup) jit_queries wanted = {0};
    VEC_FOREACH(result, &symbols->resolutions) {
        struct place_key key = symbols->places.items[result - symbols->resolutions.items];
        if (key.kind == CODE_JIT && result->frames)
            vec_push(&wanted, (struct jit_query){key.offset, result});
    }
    symbols->options.want_lines = true;
    warn(symbols, jit_names_resolve(symbols->jit, &wanted));
}

const struct resolution *symbols_resolution(const struct symbols *symbols, uint32_t place)
{
    return &symbols->resolutions.items[place];
}

enum code_kind symbols_kind(const struct symbols *symbols, uint32_t place)
{
    return symbols->places.items[place].kind;
}

struct binary *symbols_binary(const struct symbols *symbols, uint32_t place)
{
    struct place_key key = symbols->places.items[place];
    return key.kind == CODE_USER ? symbols->hit.items[key.object] : NULL;
}

struct image *symbols_open_kernel(const struct symbols *symbols, uint64_t *slide)
{
    return kernel_open_image(symbols->kernel, symbols->binaries, symbols->options.vmlinux, slide);
}

void symbols_name_addresses(struct symbols *symbols, struct image *image, bool with_source,
                            const uint64_t *addresses, size_t count, struct resolution *results)
{
    struct symbols_options options = symbols->options;
    options.want_inlines &= with_source;
    options.want_lines = with_source;
    CLEANUP(vec_cleanup) queries wanted = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&wanted, (struct query){.address = addresses[i], .result = &results[i]});
    if (count)
        warn(symbols, object_resolve(image, &wanted, &options, symbols->arena));
}
