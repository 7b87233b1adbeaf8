// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/dump_code.h"

#include "binaries/elf_file.h"
#include "perfdata/code_trailer.h"
#include "process/jit_runtime.h"
#include "stacks/user_state.h"
#include "symbols/jit/files.h"

enum {
    BYTES_AROUND = 256
};

struct dump {
    struct jit_source source;
    bool was_sought;
    GMappedFile *file;     // or NULL
    struct jit_code *code; // or NULL
};

struct dump_code {
    struct live_target target; // first, so that a pointer to it is one to the whole
    const struct recording *recording;
    const char *symfs;
    struct register_layout layout;
    VEC(struct dump) dumps; // by the index of the process
};

static void observe(struct live_target *target, const struct task *task,
                    const struct record *record)
{
    struct dump_code *code = (struct dump_code *)target;
    if (!jit_source_is_told_by(record))
        return;
    vec_extend_to(&code->dumps, task->process->index + 1);
    struct jit_source *source = &code->dumps.items[task->process->index].source;
    source->pid = task->process->pid;
    jit_source_observe(source, record);
    // Without times, it is not known which function lay at an address.
    if (source->dump_path && jit_times_are_comparable(code->recording))
        target->is_idle = false;
    code->layout.family = cpu_family_of(code->recording);
}

static struct jit_code *open_dump(const struct dump_code *code, struct dump *dump)
{
    if (dump->was_sought || !dump->source.dump_path)
        return dump->code;
    dump->was_sought = true;
    CLEANUP(jit_files_close)
    struct jit_files files = jit_source_open(&dump->source, 0, JIT_DUMP, code->symfs);
    int fd = file_size(files.kept) > 0 ? files.kept : files.original;
    dump->file = file_size(fd) > 0 ? g_mapped_file_new_from_fd(fd, false, NULL) : NULL;
    if (dump->file)
        dump->code = jit_code_new(JIT_DUMP, mapped_bytes(dump->file), true);
    return dump->code;
}

static bool extend(struct live_target *target, const struct task *task, const struct sample *sample,
                   struct record *record)
{
    struct dump_code *code = (struct dump_code *)target;
    struct unspool_sample state;
    if (!task->process || task->process->index >= code->dumps.count ||
        !cursor_left(&sample->stack) || cursor_left(&sample->trailer) ||
        user_state_read(&code->layout, record, sample, &state) != NO_OBSTACLE)
        return false;
    if (!find_generated(task->space, state.ip))
        return false;
    struct jit_code *dump = open_dump(code, &code->dumps.items[task->process->index]);
    if (!dump || !jit_code_has_usable_times(dump))
        return false;
    struct jit_rivals rivals = jit_code_find(dump, state.ip, sample->time);
    if (!rivals.is_certain)
        return false;
    const struct jit_function *function = rivals.functions[0];
    uint64_t start = state.ip - MIN(state.ip - function->start, BYTES_AROUND);
    struct cursor bytes = jit_code_bytes(dump, function);
    cursor_take(&bytes, start - function->start);
    bytes = cursor_split(&bytes, MIN(cursor_left(&bytes), state.ip - start + BYTES_AROUND));
    code_trailer_append(record, sample,
                        &(struct code_trailer){.count = 1, .pieces = {{start, bytes}}});
    return true;
}

struct dump_code *dump_code_new(const struct recording *recording, const char *symfs)
{
    struct dump_code code = {
        .target = {.observe = observe, .extend = extend, .is_idle = true},
        .recording = recording,
        .symfs = symfs,
    };
    return g_memdup2(&code, sizeof code);
}

void dump_code_free(struct dump_code *code)
{
    VEC_FOREACH(dump, &code->dumps) {
        jit_source_clear(&dump->source);
        g_clear_pointer(&dump->code, jit_code_free);
        g_clear_pointer(&dump->file, g_mapped_file_unref);
    }
    vec_free(&code->dumps);
    g_free(code);
}

struct live_target *dump_code_target(struct dump_code *code)
{
    return &code->target;
}
