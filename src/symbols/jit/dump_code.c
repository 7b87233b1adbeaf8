// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/dump_code.h"

#include "base/idmap.h"
#include "binaries/elf_file.h"
#include "symbols/jit/files.h"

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
    GMutex lock;            // for the dumps
    VEC(struct dump) dumps; // by the index of the process
};

static void observe(struct live_target *target, const struct task *task,
                    const struct record *record)
{
    struct dump_code *code = (struct dump_code *)target;
    if (!jit_source_is_told_by(record))
        return;
    g_mutex_lock(&code->lock);
    vec_extend_to(&code->dumps, task->process->index + 1);
    struct jit_source *source = &code->dumps.items[task->process->index].source;
    source->pid = task->process->pid;
    jit_source_observe(source, record);
    g_mutex_unlock(&code->lock);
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

static bool find_in_dump(struct dump_code *code, const struct process *process, uint64_t time,
                         uint64_t address, struct code_version *version)
{
    if (process->index >= code->dumps.count)
        return false;
    struct jit_code *dump = open_dump(code, &code->dumps.items[process->index]);
    if (!dump || !jit_code_has_usable_times(dump))
        return false;
    struct jit_rivals rivals = jit_code_find(dump, address, time);
    if (!rivals.is_certain)
        return false;
    const struct jit_function *function = rivals.functions[0];
    struct cursor bytes = jit_code_bytes(dump, function);
    struct cursor eh_frame = jit_code_eh_frame(dump, function);
    *version = (struct code_version){.code = {function->start, bytes.at, cursor_left(&bytes),
                                              hash_pair(process->serial, function->number) | 2,
                                              eh_frame.at, cursor_left(&eh_frame)}};
    return true;
}

static bool find_code(struct live_target *target, const struct task *task, uint64_t time,
                      uint64_t address, struct code_version *version)
{
    struct dump_code *code = (struct dump_code *)target;
    // Our own recordings hold the code that their walks had, and no other may change their chains.
    // Without times, it is not known which function lay at an address.
    if (!task->process || code->recording->is_ours || !jit_times_are_comparable(code->recording))
        return false;
    g_mutex_lock(&code->lock);
    bool found = find_in_dump(code, task->process, time, address, version);
    g_mutex_unlock(&code->lock);
    return found;
}

struct dump_code *dump_code_new(const struct recording *recording, const char *symfs)
{
    struct dump_code code = {
        .target = {.observe = observe, .find_code = find_code},
        .recording = recording,
        .symfs = symfs,
    };
    struct dump_code *result = g_memdup2(&code, sizeof code);
    g_mutex_init(&result->lock);
    return result;
}

void dump_code_free(struct dump_code *code)
{
    VEC_FOREACH(dump, &code->dumps) {
        jit_source_clear(&dump->source);
        g_clear_pointer(&dump->code, jit_code_free);
        g_clear_pointer(&dump->file, g_mapped_file_unref);
    }
    vec_free(&code->dumps);
    g_mutex_clear(&code->lock);
    g_free(code);
}

struct live_target *dump_code_target(struct dump_code *code)
{
    return &code->target;
}
