// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/names.h"

#include "binaries/elf_file.h"
#include "symbols/object.h"

#include <time.h>

enum {
    ANCESTORS_MAX = 16
};

enum version {
    KEPT, // asked first, since it is nearer in time
    ORIGINAL,
    VERSION_COUNT,
};

struct announced {
    bool was_sought;
    enum jit_verdict verdict;
    GMappedFile *files[VERSION_COUNT]; // or NULL
    struct jit_code *codes[VERSION_COUNT];
    size_t forks_kept[VERSION_COUNT];
};

struct compiler {
    const struct process *process; // NULL until a spot needs it
    struct jit_source source;
    VEC(uint64_t) fork_times;
    struct announced files[JIT_FORMAT_COUNT];
};

struct spot {
    const struct process *process;
    uint64_t address, first_time;
};

struct jit_names {
    const struct recording *recording;
    const struct symbols_options *options;
    struct arena *arena;
    VEC(struct compiler) compilers; // by the index of the process
    VEC(struct spot) spots;
    struct idmap occupants, spot_by_address;
    bool is_resolving, lacked_times;
    const char *doubt; // the first about an original that a spot needed
};

static const struct source_frame unnamed = {.function = "[generated code]"};

struct jit_names *jit_names_new(const struct recording *recording,
                                const struct symbols_options *options, struct arena *arena)
{
    struct jit_names *names = g_new(struct jit_names, 1);
    *names = (struct jit_names){.recording = recording, .options = options, .arena = arena};
    return names;
}

static void close_files(struct jit_names *names)
{
    VEC_FOREACH(compiler, &names->compilers) {
        for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
            struct announced *announced = &compiler->files[format];
            for (enum version version = 0; version < VERSION_COUNT; version++) {
                g_clear_pointer(&announced->codes[version], jit_code_free);
                g_clear_pointer(&announced->files[version], g_mapped_file_unref);
                announced->forks_kept[version] = 0;
            }
            announced->was_sought = false;
        }
    }
}

void jit_names_free(struct jit_names *names)
{
    close_files(names);
    VEC_FOREACH(compiler, &names->compilers) {
        jit_source_clear(&compiler->source);
        vec_free(&compiler->fork_times);
    }
    vec_free(&names->compilers);
    vec_free(&names->spots);
    idmap_clear(&names->occupants);
    idmap_clear(&names->spot_by_address);
    g_free(names);
}

static struct compiler *compiler_of(struct jit_names *names, const struct process *process)
{
    vec_extend_to(&names->compilers, process->index + 1);
    names->compilers.items[process->index].source.pid = process->pid;
    return &names->compilers.items[process->index];
}

void jit_names_observe(struct jit_names *names, const struct process *process,
                       const struct record *record)
{
    if (jit_source_is_told_by(record))
        jit_source_observe(&compiler_of(names, process)->source, record);
    // A thread's start is a fork too, but is later than its process's.
    if (record->type == PERF_RECORD_FORK && process->parent &&
        record->time == process->start_time) {
        struct compiler *parent = compiler_of(names, process->parent);
        vec_push(&parent->fork_times, record->time);
    }
}

static struct announced *open_files(struct jit_names *names, const struct process *process,
                                    enum jit_format format)
{
    struct compiler *compiler = compiler_of(names, process);
    struct announced *announced = &compiler->files[format];
    compiler->process = process;
    if (announced->was_sought || (format == JIT_DUMP && !compiler->source.dump_path))
        return announced;
    announced->was_sought = true;
    // While samples arrive, the process model is ahead by a distance that depends on the threads.
    uint64_t end_time = names->is_resolving ? process->end_time : 0;
    CLEANUP(jit_files_close)
    struct jit_files files =
        jit_source_open(&compiler->source, end_time, format, names->options->symfs);
    announced->verdict = files.verdict;
    for (enum version version = 0; version < VERSION_COUNT; version++) {
        int fd = version == KEPT ? files.kept : files.original;
        announced->files[version] =
            file_size(fd) > 0 ? g_mapped_file_new_from_fd(fd, false, NULL) : NULL;
    }
    return announced;
}

// Parses a file only when it is needed, which an original seldom is.
static struct jit_code *code_of(struct announced *announced, enum version version,
                                enum jit_format format)
{
    if (announced->files[version] && !announced->codes[version])
        announced->codes[version] = jit_code_new(format, mapped_bytes(announced->files[version]));
    return announced->codes[version];
}

static void note_doubt(struct jit_names *names, const struct process *process,
                       enum jit_format format, enum jit_verdict verdict)
{
    static const char *const doubts[] = {
        [JIT_UNCHECKED] = "was read after its process had ended, so it could not be checked that "
                          "no later process with that pid wrote it",
        [JIT_REFUSED] = "was written before or after its process ran, so it is not used; if it is "
                        "the right file, put it under a directory for --symfs",
        [JIT_FOREIGN] = "belongs neither to root nor to its process's user, as far as that is "
                        "known, so it is not used; if it is the right file, give it to root",
    };
    if (names->doubt || verdict == JIT_TRUSTED)
        return;
    g_autofree char *path =
        jit_source_path(&compiler_of(names, process)->source, format, process->pid);
    names->doubt = arena_printf(names->arena, "%s %s", path, doubts[verdict]);
}

static bool has_monotonic_times(const struct recording *recording)
{
    const struct perf_event_attr *attr = &recording->events.items[0]->attr;
    return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

struct finding {
    const struct mapping *function; // or NULL
    const struct jit_code *code;
    unsigned generation; // 0 in the process's own files, 1 in its parent's, and so on
};

// A child has its parent's code as that was at the fork, and may ask for it at any later time.
static void keep_forks(struct compiler *compiler, enum version version, uint64_t time)
{
    struct announced *dump = &compiler->files[JIT_DUMP];
    size_t *kept = &dump->forks_kept[version];
    while (*kept < compiler->fork_times.count && compiler->fork_times.items[*kept] <= time)
        jit_code_keep(dump->codes[version], compiler->fork_times.items[(*kept)++]);
}

static struct finding find_in(struct jit_names *names, const struct process *process,
                              enum version version, enum jit_format format, const struct spot *spot,
                              uint64_t fork_time)
{
    uint64_t time = spot->first_time;
    bool has_times = has_monotonic_times(names->recording);
    struct announced *announced = open_files(names, process, format);
    struct jit_code *code = code_of(announced, version, format);
    if (code && format == JIT_DUMP) {
        names->lacked_times |= !(has_times && jit_code_has_clock_times(code));
        if (has_times)
            keep_forks(compiler_of(names, process), version, time);
    }
    const struct mapping *function =
        code ? jit_code_find(code, spot->address, has_times ? time : UINT64_MAX) : NULL;
    if (code && has_times && process != spot->process &&
        !(function && jit_code_is_a_childs(code, function)))
        function = jit_code_find(code, spot->address, fork_time);
    if (version == ORIGINAL && (function || announced->verdict != JIT_UNCHECKED))
        note_doubt(names, process, format, announced->verdict);
    return (struct finding){function, .code = code};
}

// Looks in the files of the process, and then in those of the processes that it was forked from.
static struct finding find(struct jit_names *names, const struct spot *spot,
                           enum jit_format last_format)
{
    const struct process *process = spot->process;
    uint64_t fork_time = 0;
    for (int i = 0; process && i < ANCESTORS_MAX; i++) {
        for (enum version version = 0; version < VERSION_COUNT; version++) {
            for (enum jit_format format = 0; format <= last_format; format++) {
                struct finding found = find_in(names, process, version, format, spot, fork_time);
                found.generation = i;
                if (found.function)
                    return found;
            }
        }
        fork_time = process->start_time;
        process = process->parent;
    }
    return (struct finding){0};
}

uint32_t jit_names_spot(struct jit_names *names, const struct process *process, uint64_t address,
                        uint64_t time)
{
    struct spot spot = {.process = process, .address = address, .first_time = time};
    struct finding found = find(names, &spot, JIT_DUMP);
    uint64_t function =
        found.function ? found.function->offset * ANCESTORS_MAX + found.generation : 0;
    uint32_t occupant =
        idmap_intern(&names->occupants, function, process->index, names->occupants.count);
    uint32_t index = idmap_intern(&names->spot_by_address, address, occupant, names->spots.count);
    if (index == names->spots.count)
        vec_push(&names->spots, spot);
    return index;
}

// V8 names a regular expression's code after its text, which a program may have built from a
// secret: "RegExp:TEXT", or in later versions "RegExp.> src: 'TEXT' flags: 'g'".
static const char *name_of(struct jit_names *names, const struct jit_code *code,
                           const struct mapping *function)
{
    g_autofree char *name = jit_code_name(code, function);
    bool is_pattern = g_str_has_prefix(name, "RegExp:") ||
                      (g_str_has_prefix(name, "RegExp.") && strstr(name, " src: "));
    return is_pattern && !names->options->want_patterns
               ? "RegExp"
               : arena_adopt(names->arena, g_steal_pointer(&name));
}

const char *jit_names_resolve(struct jit_names *names, jit_queries *wanted)
{
    // Read afresh: while a recording is made or comes through a pipe, the files still grow.
    close_files(names);
    names->doubt = NULL;
    names->is_resolving = true;
    vec_sort(wanted, compare_leading_address);
    VEC_FOREACH(query, wanted) {
        const struct spot *spot = &names->spots.items[query->spot];
        struct finding found = find(names, spot, JIT_MAP);
        const struct mapping *function = found.function;
        *query->result = (struct resolution){
            &unnamed,
            1,
            .object_path = "[jit]",
            .address = spot->address,
            .function_offset = function ? spot->address - function->start : 0,
        };
        if (function)
            resolution_set_function(query->result, name_of(names, found.code, function),
                                    names->arena);
    }
    names->is_resolving = false;
    close_files(names);
    return names->lacked_times
               ? "the times in a jitdump file are from another clock than the samples', so code "
                 "that was replaced has its last name; record with perf's -k mono"
               : names->doubt;
}

bool jit_resolution_is_named(const struct resolution *resolution)
{
    return resolution->frames != &unnamed;
}

void jit_names_visit(const struct jit_names *names,
                     void (*visit)(void *context, const struct jit_source *source,
                                   uint64_t end_time),
                     void *context)
{
    VEC_FOREACH(compiler, &names->compilers)
        if (compiler->process)
            visit(context, &compiler->source, compiler->process->end_time);
}
