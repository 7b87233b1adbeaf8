// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit_names.h"

#include "symbols/object.h"

#include <time.h>

enum {
    ANCESTORS_MAX = 16
};

struct announced {
    bool was_sought;
    GMappedFile *file; // or NULL
    struct jit_code *code;
};

struct compiler {
    const struct jit_process *process; // NULL until a spot needs it
    struct announced files[JIT_FORMAT_COUNT];
};

struct spot {
    const struct jit_process *process;
    uint64_t address, first_time;
    struct resolution resolution;
};

struct jit_names {
    const struct recording *recording;
    const char *symfs;
    struct arena *arena;
    VEC(struct compiler) compilers; // by process
    VEC(struct spot) spots;
    struct idmap occupants, spot_by_address;
    bool lacked_times;
};

struct jit_names *jit_names_new(const struct recording *recording, const char *symfs,
                                struct arena *arena)
{
    struct jit_names *names = g_new(struct jit_names, 1);
    *names = (struct jit_names){.recording = recording, .symfs = symfs, .arena = arena};
    return names;
}

static void close_files(struct jit_names *names)
{
    VEC_FOREACH(compiler, &names->compilers) {
        for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
            struct announced *announced = &compiler->files[format];
            g_clear_pointer(&announced->code, jit_code_free);
            g_clear_pointer(&announced->file, g_mapped_file_unref);
            announced->was_sought = false;
        }
    }
}

void jit_names_free(struct jit_names *names)
{
    close_files(names);
    vec_free(&names->compilers);
    vec_free(&names->spots);
    idmap_clear(&names->occupants);
    idmap_clear(&names->spot_by_address);
    g_free(names);
}

static struct jit_code *open_code(struct jit_names *names, const struct jit_process *process,
                                  enum jit_format format)
{
    vec_extend_to(&names->compilers, process->index + 1);
    struct compiler *compiler = &names->compilers.items[process->index];
    struct announced *announced = &compiler->files[format];
    compiler->process = process;
    if (announced->was_sought || (format == JIT_DUMP && !process->dump_path))
        return announced->code;
    announced->was_sought = true;
    OWNED_FD fd = jit_process_open(process, format, names->symfs);
    announced->file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (announced->file)
        announced->code = jit_code_new(format, mapped_bytes(announced->file));
    return announced->code;
}

static bool has_monotonic_times(const struct recording *recording)
{
    const struct perf_event_attr *attr = &recording->events.items[0]->attr;
    return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

// Looks in the files of the process, and then in those of the processes that it was forked from.
static const struct range *find(struct jit_names *names, const struct spot *spot,
                                enum jit_format last_format, struct jit_code **code)
{
    bool has_times = has_monotonic_times(names->recording);
    const struct jit_process *process = spot->process;
    for (int i = 0; process && i < ANCESTORS_MAX; i++, process = process->parent) {
        for (enum jit_format format = 0; format <= last_format; format++) {
            if (!(*code = open_code(names, process, format)))
                continue;
            names->lacked_times |=
                format == JIT_DUMP && !(has_times && jit_code_has_clock_times(*code));
            const struct range *function =
                jit_code_find(*code, spot->address, has_times ? spot->first_time : UINT64_MAX);
            if (function)
                return function;
        }
    }
    return NULL;
}

uint32_t jit_names_spot(struct jit_names *names, const struct jit_process *process,
                        uint64_t address, uint64_t time)
{
    struct spot spot = {.process = process, .address = address, .first_time = time};
    struct jit_code *code;
    const struct range *function = find(names, &spot, JIT_DUMP, &code);
    uint32_t occupant = idmap_intern(&names->occupants, function ? function->value : 0,
                                     process->index, names->occupants.count);
    uint32_t index = idmap_intern(&names->spot_by_address, address, occupant, names->spots.count);
    if (index == names->spots.count)
        vec_push(&names->spots, spot);
    return index;
}

const char *jit_names_resolve(struct jit_names *names)
{
    // Read afresh: when a recording comes through a pipe, the files were still growing.
    close_files(names);
    VEC_FOREACH(spot, &names->spots) {
        struct jit_code *code;
        const struct range *function = find(names, spot, JIT_MAP, &code);
        spot->resolution = (struct resolution){
            .object_path = "[jit]",
            .address = spot->address,
            .function_offset = function ? spot->address - function->start : 0,
        };
        resolution_set_function(&spot->resolution,
                                function ? arena_adopt(names->arena, jit_code_name(code, function))
                                         : "[generated code]",
                                names->arena);
    }
    return names->lacked_times
               ? "the times in a jitdump file are from another clock than the samples', so code "
                 "that was replaced has its last name; record with perf's -k mono"
               : NULL;
}

struct resolution jit_names_resolution(const struct jit_names *names, uint32_t spot)
{
    return names->spots.items[spot].resolution;
}

void jit_names_visit(const struct jit_names *names,
                     void (*visit)(void *context, const struct jit_process *process), void *context)
{
    VEC_FOREACH(compiler, &names->compilers)
        if (compiler->process)
            visit(context, compiler->process);
}
