// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/symbolizer.h"

#include "base/diag.h"
#include "base/parallel.h"
#include "symbols/kernel/names.h"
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
    VEC(struct file_job) files;
    VEC(struct turn) turns;
    kernel_queries kernel;
    const char *kernel_warning;
};

struct symbols *symbols_new(const struct recording *recording, struct binaries *binaries,
                            const struct symbols_options *options)
{
    struct symbols *symbols = g_new0(struct symbols, 1);
    symbols->binaries = binaries;
    symbols->options = *options;
    symbols->arena = arena_new();
    symbols->kernel = kernel_map_new(recording);
    symbols->jit_processes = jit_processes_new();
    symbols->jit = jit_names_new(recording, &symbols->options, symbols->arena);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    jit_names_free(symbols->jit);
    jit_processes_free(symbols->jit_processes);
    kernel_map_free(symbols->kernel);
    vec_free(&symbols->hit);
    arena_free(symbols->arena);
    g_free(symbols);
}

void symbols_observe(struct symbols *symbols, const struct record *record)
{
    kernel_map_observe(symbols->kernel, record);
    jit_processes_observe(symbols->jit_processes, record);
}

struct place symbols_place_user(struct symbols *symbols, const struct task *task, uint64_t address,
                                uint64_t time)
{
    const struct mapping *mapping = space_find(task->space, address);
    if (!mapping)
        return (struct place){.offset = address, .kind = CODE_UNMAPPED};
    if (mapping_is_generated(mapping)) {
        const struct jit_process *process = jit_processes_get(symbols->jit_processes, task->pid);
        return (struct place){.offset = jit_names_spot(symbols->jit, process, address, time),
                              .kind = CODE_JIT};
    }
    uint32_t index = binary_index(mapping->binary);
    vec_extend_to(&symbols->hit, index + 1);
    symbols->hit.items[index] = mapping->binary;
    return (struct place){address - mapping->start + mapping->offset, index, CODE_USER};
}

struct place symbols_place_kernel(struct symbols *symbols, uint64_t address)
{
    uint32_t symbol = kernel_map_find_symbol(symbols->kernel, address);
    symbols->needs_kernel_files |= symbol == NO_ID;
    return (struct place){address, symbol + 1, CODE_KERNEL};
}

static void resolve_file(struct symbols *symbols, struct file_job *job)
{
    OWNED(image) *image = image_open(job->binary);
    struct resolution base = {.object_path = binary_path(job->binary),
                              .build_id = binary_build_id(job->binary)};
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
        job->warning = object_resolve(image, &job->wanted, &symbols->options, symbols->arena);
}

static void run_job(void *argument, size_t index)
{
    struct resolving *resolving = argument;
    struct symbols *symbols = resolving->symbols;
    if (index < resolving->turns.count)
        resolve_file(symbols, resolving->turns.items[index].job);
    else if (resolving->kernel.count)
        resolving->kernel_warning =
            kernel_resolve(symbols->kernel, symbols->binaries, &resolving->kernel,
                           &symbols->options, symbols->arena);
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

static void warn(const char *warning)
{
    if (warning)
        diag_warn("%s", warning);
}

// A recording from another machine may lack hundreds of files.
static void warn_about_files(const struct resolving *resolving)
{
    size_t lesser = 0;
    VEC_FOREACH(job, &resolving->files) {
        const char *problem = job->wanted.count ? binary_problem(job->binary) : NULL;
        if (problem && (binary_state(job->binary) == BINARY_CHANGED || ++lesser <= WARNINGS_MAX))
            warn(problem);
        warn(job->warning);
    }
    if (lesser > WARNINGS_MAX)
        diag_warn("%zu more files are missing or unchecked", lesser - WARNINGS_MAX);
}

void symbols_resolve(struct symbols *symbols, const struct place *places, size_t count,
                     struct resolution *resolutions)
{
    static const struct source_frame unknown = {.function = "[unknown]"};
    struct resolving resolving = {.symbols = symbols};
    VEC_FOREACH(binary, &symbols->hit)
        vec_push(&resolving.files, (struct file_job){.binary = *binary});
    warn(jit_names_resolve(symbols->jit));

    for (size_t i = 0; i < count; i++) {
        struct place place = places[i];
        struct resolution *result = &resolutions[i];
        if (place.kind == CODE_USER && place.object < resolving.files.count)
            vec_push(&resolving.files.items[place.object].wanted,
                     (struct query){.address = place.offset, .result = result});
        else if (place.kind == CODE_KERNEL)
            vec_push(&resolving.kernel,
                     (struct kernel_query){place.offset, place.object - 1, result});
        else if (place.kind == CODE_JIT)
            *result = jit_names_resolution(symbols->jit, place.offset);
        else
            *result = (struct resolution){&unknown, 1, .object_path = "[unknown]",
                                          .address = place.offset};
    }
    choose_turns(&resolving);
    parallel_for(resolving.turns.count + 1, symbols->options.threads, run_job, &resolving);

    warn(resolving.kernel_warning);
    warn_about_files(&resolving);
    VEC_FOREACH(job, &resolving.files)
        vec_free(&job->wanted);
    vec_free(&resolving.files);
    vec_free(&resolving.turns);
    vec_free(&resolving.kernel);
}
