// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/names.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "symbols/object.h"

#include <time.h>

enum {
    ANCESTORS_MAX = 16,
    LOOK_INTERVAL = 10000000, // nanoseconds of samples, between looks at files that may be growing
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
};

struct compiler {
    const struct process *process; // NULL until a spot needs it
    struct jit_source source;
    uint64_t next_look;
    struct announced files[JIT_FORMAT_COUNT];
};

struct spot {
    const struct process *process;
    uint64_t address, first_time;
};

// The spot that an address of a process was last found to be.
struct recent_spot {
    uint64_t until;
    uint32_t spot;
};

struct jit_names {
    const struct recording *recording;
    const struct symbols_options *options;
    struct arena *arena;
    VEC(struct compiler) compilers; // by the index of the process
    VEC(struct spot) spots;
    VEC(struct recent_spot) recent;
    struct idmap occupants, spot_by_address, recent_by_address;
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

static void close_announced(struct announced *announced)
{
    for (enum version version = 0; version < VERSION_COUNT; version++) {
        g_clear_pointer(&announced->codes[version], jit_code_free);
        g_clear_pointer(&announced->files[version], g_mapped_file_unref);
    }
    announced->was_sought = false;
}

static void forget_recent_spots(struct jit_names *names)
{
    vec_free(&names->recent);
    idmap_clear(&names->recent_by_address);
}

static void close_files(struct jit_names *names)
{
    VEC_FOREACH(compiler, &names->compilers) {
        for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++)
            close_announced(&compiler->files[format]);
    }
    forget_recent_spots(names);
}

void jit_names_free(struct jit_names *names)
{
    close_files(names);
    VEC_FOREACH(compiler, &names->compilers)
        jit_source_clear(&compiler->source);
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
    if (!jit_source_is_told_by(record))
        return;
    struct compiler *compiler = compiler_of(names, process);
    jit_source_observe(&compiler->source, record);
    // A child's samples may have led here before this record did.
    for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++)
        close_announced(&compiler->files[format]);
    if (compiler->process)
        forget_recent_spots(names);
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
    struct jit_files files = jit_source_open(&compiler->source, names->recording, end_time, format,
                                             names->options->symfs);
    announced->verdict = files.verdict;
    for (enum version version = 0; version < VERSION_COUNT; version++) {
        int fd = version == KEPT ? files.kept : files.original;
        announced->files[version] =
            file_size(fd) > 0 ? g_mapped_file_new_from_fd(fd, false, NULL) : NULL;
    }
    return announced;
}

static void note_doubt(struct jit_names *names, const struct process *process,
                       enum jit_format format, enum jit_verdict verdict)
{
    static const char *const doubts[] = {
        [JIT_UNCHECKED] = "was read after its process had ended, so it could not be checked that "
                          "no later process with that pid wrote it",
        [JIT_UNDATED] = "was last written before or after the recording, so it could not be "
                        "checked that no other process with that pid wrote it",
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

// Parses a file only when it is needed, which an original seldom is.
static struct jit_code *code_of(const struct jit_names *names, struct announced *announced,
                                enum version version, enum jit_format format)
{
    if (announced->files[version] && !announced->codes[version])
        announced->codes[version] = jit_code_new(format, mapped_bytes(announced->files[version]),
                                                 jit_times_are_comparable(names->recording));
    return announced->codes[version];
}

struct finding {
    struct jit_rivals rivals;
    const struct jit_code *code;
    unsigned generation; // 0 in the process's own files, 1 in its parent's, and so on
};

static struct finding find_in(struct jit_names *names, const struct process *process,
                              enum version version, enum jit_format format, const struct spot *spot,
                              uint64_t fork_time)
{
    struct announced *announced = open_files(names, process, format);
    struct jit_code *code = code_of(names, announced, version, format);
    struct jit_rivals rivals = {.until = UINT64_MAX};
    if (code)
        rivals = jit_code_find(code, spot->address, spot->first_time);
    // A child has its parent's code as that was at the fork.
    if (code && process != spot->process &&
        !(rivals.count && jit_code_is_a_childs(code, rivals.functions[0]))) {
        uint64_t until = rivals.until;
        rivals = jit_code_find(code, spot->address, fork_time);
        rivals.until = until;
    }
    names->lacked_times |= rivals.count > 1 && !jit_code_has_usable_times(code);
    bool is_unused = announced->verdict == JIT_REFUSED || announced->verdict == JIT_FOREIGN;
    if (version == ORIGINAL && (rivals.count || is_unused))
        note_doubt(names, process, format, announced->verdict);
    return (struct finding){rivals, .code = code};
}

// Looks in the files of the process, and then in those of the processes that it was forked from.
static struct finding find(struct jit_names *names, const struct spot *spot)
{
    const struct process *process = spot->process;
    uint64_t fork_time = 0, until = UINT64_MAX;
    for (int i = 0; process && i < ANCESTORS_MAX; i++) {
        for (enum version version = 0; version < VERSION_COUNT; version++) {
            for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
                // An original map has no times, so it tells no samples apart.
                if (version == ORIGINAL && format == JIT_MAP && !names->is_resolving)
                    continue;
                struct finding found = find_in(names, process, version, format, spot, fork_time);
                found.generation = i;
                found.rivals.until = until = MIN(until, found.rivals.until);
                if (found.rivals.count)
                    return found;
            }
        }
        fork_time = process->start_time;
        process = process->parent;
    }
    return (struct finding){.rivals.until = until};
}

// A recorder that writes into our pipe brings its copies up to date before it sends the samples.
static void notice_growth(struct jit_names *names, struct compiler *compiler, uint64_t time)
{
    if (time < compiler->next_look)
        return;
    compiler->next_look = time + LOOK_INTERVAL;
    for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
        struct announced *announced = &compiler->files[format];
        OWNED_FD kept =
            cache_open(names->options->symfs, &compiler->source.key, jit_format_part(format));
        GMappedFile *file = announced->files[KEPT];
        if (file_size(kept) > (off_t)(file ? g_mapped_file_get_length(file) : 0)) {
            close_announced(announced);
            forget_recent_spots(names);
        }
    }
}

static uint32_t occupant_of(struct jit_names *names, const struct process *process,
                            const struct finding *found)
{
    const struct jit_rivals *rivals = &found->rivals;
    uint64_t hash = found->generation << 2 | rivals->is_certain << 1 | rivals->has_more;
    for (unsigned i = 0; i < rivals->count; i++)
        hash =
            hash_pair(hash_pair(hash, rivals->functions[i]->name_at), rivals->functions[i]->start);
    return idmap_intern(&names->occupants, hash, process->index, names->occupants.count);
}

uint32_t jit_names_spot(struct jit_names *names, const struct process *process, uint64_t address,
                        uint64_t time)
{
    if (names->recording->is_piped)
        notice_growth(names, compiler_of(names, process), time);
    uint32_t slot =
        idmap_intern(&names->recent_by_address, address, process->index, names->recent.count);
    vec_extend_to(&names->recent, slot + 1);
    struct recent_spot *recent = &names->recent.items[slot];
    if (time < recent->until)
        return recent->spot;

    struct spot spot = {.process = process, .address = address, .first_time = time};
    struct finding found = find(names, &spot);
    uint32_t index = idmap_intern(&names->spot_by_address, address,
                                  occupant_of(names, process, &found), names->spots.count);
    if (index == names->spots.count)
        vec_push(&names->spots, spot);
    *recent = (struct recent_spot){found.rivals.until, index};
    return index;
}

// V8 names a regular expression's code after its text, which a program may have built from a
// secret: "RegExp:TEXT", or in later versions "RegExp.> src: 'TEXT' flags: 'g'".
static const char *shown_name(const struct jit_names *names, const char *name)
{
    bool is_pattern = g_str_has_prefix(name, "RegExp:") ||
                      (g_str_has_prefix(name, "RegExp.") && strstr(name, " src: "));
    return is_pattern && !names->options->want_patterns ? "RegExp" : name;
}

static char *join_names(const struct jit_names *names, const struct finding *found)
{
    GString *all = g_string_new(NULL);
    for (unsigned i = 0; i < found->rivals.count; i++) {
        g_autofree char *name = jit_code_name(found->code, found->rivals.functions[i]);
        g_string_append(g_string_append(all, i ? " or " : ""), shown_name(names, name));
    }
    return g_string_free(g_string_append(all, found->rivals.has_more ? " or others" : ""), false);
}

static void describe(struct jit_names *names, const struct finding *found,
                     struct resolution *result)
{
    const struct jit_function *function = found->rivals.functions[0];
    struct source_frame *frame = arena_adopt(names->arena, g_new0(struct source_frame, 1));
    frame->function = arena_adopt(names->arena, join_names(names, found));
    if (names->options->want_lines && found->rivals.is_certain) {
        struct jit_line line = jit_code_line(found->code, function, result->address);
        frame->file = line.file ? arena_adopt(names->arena, line.file) : NULL;
        frame->line = line.number;
    }
    result->frames = frame;
    result->function_offset = result->address - function->start;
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
        struct finding found = find(names, spot);
        *query->result =
            (struct resolution){&unnamed, 1, .object_path = "[jit]", .address = spot->address};
        if (found.rivals.count)
            describe(names, &found, query->result);
    }
    names->is_resolving = false;
    close_files(names);
    return names->lacked_times
               ? "the times in a jitdump file are from another clock than the samples', so code "
                 "that was replaced has all its names; record with perf's -k mono"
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
