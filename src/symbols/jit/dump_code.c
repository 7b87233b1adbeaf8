// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/dump_code.h"

#include "base/idmap.h"
#include "binaries/elf_file.h"
#include "capture/access.h"
#include "symbols/jit/files.h"

enum {
    LARGEST_COPY = 256 << 20
};

struct dump {
    uint64_t serial; // of the process
    struct jit_source source;
    uint64_t read_time;    // it has all that was announced before; 0 until it is sought
    GMappedFile *file;     // or NULL
    GByteArray *copy;      // in its place while the process may write, or truncate, the file
    struct jit_code *code; // or NULL
};

struct dump_code {
    struct live_target target; // first, so that a pointer to it is one to the whole
    const struct recording *recording;
    const char *symfs;
    bool is_live;
    GMutex lock;            // for the dumps
    VEC(struct dump) dumps; // by the index of the process
};

static void dump_clear(struct dump *dump)
{
    jit_source_clear(&dump->source);
    g_clear_pointer(&dump->code, jit_code_free);
    g_clear_pointer(&dump->file, g_mapped_file_unref);
    g_clear_pointer(&dump->copy, g_byte_array_unref);
    *dump = (struct dump){0};
}

static void observe(struct live_target *target, const struct task *task,
                    const struct record *record)
{
    struct dump_code *code = (struct dump_code *)target;
    if (!jit_source_is_told_by(record))
        return;
    g_mutex_lock(&code->lock);
    vec_extend_to(&code->dumps, task->process->index + 1);
    struct dump *dump = &code->dumps.items[task->process->index];
    if (code->is_live && dump->serial != task->process->serial)
        dump_clear(dump);
    dump->serial = task->process->serial;
    dump->source.pid = task->process->pid;
    jit_source_observe(&dump->source, record);
    g_mutex_unlock(&code->lock);
}

static void map_dump(struct dump *dump, int fd)
{
    dump->file = file_size(fd) > 0 ? g_mapped_file_new_from_fd(fd, false, NULL) : NULL;
    if (dump->file)
        dump->code = jit_code_new(JIT_DUMP, mapped_bytes(dump->file), true);
}

static void copy_new_records(struct dump *dump, int fd)
{
    GByteArray *copy = dump->copy = dump->copy ?: g_byte_array_new();
    int64_t size = MIN((int64_t)file_size(fd), LARGEST_COPY), old_size = copy->len;
    if (size <= old_size)
        return;
    g_clear_pointer(&dump->code, jit_code_free);
    g_byte_array_set_size(copy, size);
    ssize_t added = pread(fd, copy->data + old_size, size - old_size, old_size);
    g_byte_array_set_size(copy, old_size + MAX(added, 0));
    dump->code = jit_code_new(JIT_DUMP, cursor_over(copy->data, copy->len), true);
}

static void read_dump(const struct dump_code *code, struct dump *dump)
{
    dump->read_time = code->is_live ? capture_clock_now() : UINT64_MAX;
    CLEANUP(jit_files_close)
    struct jit_files files =
        jit_source_open(&dump->source, code->recording, 0, JIT_DUMP, code->symfs);
    if (code->is_live)
        copy_new_records(dump, files.original);
    else
        map_dump(dump, file_size(files.kept) > 0 ? files.kept : files.original);
}

struct announced {
    const struct jit_code *dump;
    const struct jit_function *function; // or NULL
};

static struct announced find_in_dump(struct dump_code *code, const struct process *process,
                                     uint64_t time, uint64_t address)
{
    struct dump *dump =
        process->index < code->dumps.count ? &code->dumps.items[process->index] : NULL;
    if (!dump || dump->serial != process->serial || !dump->source.dump_path)
        return (struct announced){0};
    if (dump->read_time < time)
        read_dump(code, dump);
    if (!dump->code || !jit_code_has_usable_times(dump->code))
        return (struct announced){0};
    struct jit_rivals rivals = jit_code_find(dump->code, address, time);
    return (struct announced){dump->code, rivals.is_certain ? rivals.functions[0] : NULL};
}

static struct announced find_function(struct dump_code *code, const struct task *task,
                                      uint64_t time, uint64_t address)
{
    // Without times, it is not known which function lay at an address.
    if (!task->process || !jit_times_are_comparable(code->recording))
        return (struct announced){0};
    g_mutex_lock(&code->lock);
    struct announced found = find_in_dump(code, task->process, time, address);
    g_mutex_unlock(&code->lock);
    return found;
}

static bool find_code(struct live_target *target, const struct task *task, uint64_t time,
                      uint64_t address, struct code_version *version)
{
    struct dump_code *code = (struct dump_code *)target;
    // Our own recordings hold the code that their walks had, and no other may change their chains.
    if (code->recording->is_ours)
        return false;
    struct announced found = find_function(code, task, time, address);
    if (!found.function)
        return false;
    struct cursor bytes = jit_code_bytes(found.dump, found.function);
    *version = (struct code_version){
        .code = {found.function->start, bytes.at, cursor_left(&bytes),
                 .id = hash_pair(task->process->serial, found.function->number) | 2}};
    return true;
}

static bool find_cfi(struct live_target *target, const struct task *task, uint64_t time,
                     uint64_t address, struct unspool_code_cfi *cfi)
{
    struct announced found = find_function((struct dump_code *)target, task, time, address);
    if (!found.function)
        return false;
    struct cursor eh_frame = jit_code_eh_frame(found.dump, found.function);
    *cfi = (struct unspool_code_cfi){found.function->start, eh_frame.at, cursor_left(&eh_frame)};
    return cfi->size;
}

struct dump_code *dump_code_new(const struct recording *recording, const char *symfs, bool is_live)
{
    struct dump_code code = {
        .target = {.observe = observe, .find_code = find_code, .find_cfi = find_cfi},
        .recording = recording,
        .symfs = symfs,
        .is_live = is_live,
    };
    struct dump_code *result = g_memdup2(&code, sizeof code);
    g_mutex_init(&result->lock);
    return result;
}

void dump_code_free(struct dump_code *code)
{
    VEC_FOREACH(dump, &code->dumps)
        dump_clear(dump);
    vec_free(&code->dumps);
    g_mutex_clear(&code->lock);
    g_free(code);
}

struct live_target *dump_code_target(struct dump_code *code)
{
    return &code->target;
}
