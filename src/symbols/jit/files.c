// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/files.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct jit_note {
    int32_t pid;
    uint32_t key[BUILD_ID_MAX / 4];
    struct jit_origin origin;
};

static const char *dump_path_in(const struct record *record)
{
    struct mmap_record mmap;
    if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
        record->misc & PERF_RECORD_MISC_MMAP_DATA || // runtimes map it as code
        !memchr(record->bytes, 'j', record->size) || // which spares parsing most
        !mmap_record_parse(record, &mmap))
        return NULL;
    const char *name = strrchr(mmap.path, '/');
    return name && g_str_has_prefix(name, "/jit-") && g_str_has_suffix(name, ".dump") ? mmap.path
                                                                                      : NULL;
}

static bool parse_note(const struct record *record, struct jit_note *contents)
{
    struct note note;
    if (!note_parse(record, &note) || note.kind != NOTE_JIT)
        return false;
    cursor_copy(&note.payload, contents, sizeof *contents);
    return !note.payload.failed;
}

bool jit_times_are_comparable(const struct recording *recording)
{
    if (!recording->events.count)
        return false;
    const struct perf_event_attr *attr = &recording->events.items[0]->attr;
    return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

bool jit_source_is_told_by(const struct record *record)
{
    struct jit_note note;
    return dump_path_in(record) || parse_note(record, &note);
}

void jit_source_observe(struct jit_source *source, const struct record *record)
{
    struct jit_note note;
    if (parse_note(record, &note)) {
        source->key = build_id_from(note.key, sizeof note.key);
        source->origin = note.origin;
    } else {
        g_free(source->dump_path);
        source->dump_path = g_strdup(dump_path_in(record));
    }
}

void jit_source_clear(struct jit_source *source)
{
    g_clear_pointer(&source->dump_path, g_free);
}

void jit_source_append_note(struct jit_source *source, uint64_t time, GByteArray *notes)
{
    struct jit_note note = {.pid = source->pid, .origin = source->origin};
    for (size_t i = 0; i < G_N_ELEMENTS(note.key); i++)
        note.key[i] = g_random_int();
    source->key = build_id_from(note.key, sizeof note.key);
    note_append(notes, NOTE_JIT, time, &note, sizeof note);
}

const char *jit_format_part(enum jit_format format)
{
    return format == JIT_MAP ? "map" : "jitdump";
}

char *jit_source_path(const struct jit_source *source, enum jit_format format, int32_t pid)
{
    return format == JIT_MAP ? g_strdup_printf("/tmp/perf-%d.map", pid)
                             : g_strdup(source->dump_path);
}

int jit_file_open(const char *path, uid_t owner)
{
    OWNED_FD name = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(name, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    if (status.st_uid && status.st_uid != owner) {
        errno = EPERM;
        return -1;
    }
    return file_open("/proc/self/fd/%d", name);
}

static void open_original(const struct jit_source *source, const struct recording *recording,
                          uint64_t end_time, enum jit_format format, struct jit_files *files)
{
    const struct jit_origin *origin = &source->origin;
    int32_t inner_pid = origin->inner_pid ?: source->pid;
    uid_t owner = jit_origin_owner(origin, source->pid);
    bool is_running = jit_origin_is_running(origin, source->pid);
    g_autofree char *path = jit_source_path(source, format, inner_pid);
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", source->pid, path);
    errno = 0;
    OWNED_FD fd = is_running ? jit_file_open(inside, owner) : -1;
    // Each pid namespace has its own numbers, so only a dump's path means the same out here.
    if (fd < 0 && (inner_pid == source->pid || format == JIT_DUMP))
        fd = jit_file_open(path, owner);
    if (fd < 0) {
        if (errno == EPERM)
            files->verdict = JIT_FOREIGN;
        return;
    }
    if (!jit_origin_may_have_written(origin, end_time, fd)) {
        files->verdict = JIT_REFUSED;
        return;
    }
    if (origin->started_at && !end_time && !is_running)
        files->verdict = JIT_UNCHECKED;
    if (!origin->started_at && !jit_file_was_written_during(recording, fd))
        files->verdict = JIT_UNDATED;
    files->original = fd_steal(&fd);
}

struct jit_files jit_source_open(const struct jit_source *source, const struct recording *recording,
                                 uint64_t end_time, enum jit_format format, const char *symfs)
{
    struct jit_files files = {cache_open(symfs, &source->key, jit_format_part(format)), -1,
                              JIT_TRUSTED};
    g_autofree char *path = jit_source_path(source, format, source->pid);
    if (!path || (end_time && file_size(files.kept) > 0))
        return files;
    if (symfs)
        files.original = file_open("%s%s", symfs, path);
    else
        open_original(source, recording, end_time, format, &files);
    // A dump only grows, and may be large.
    if (format == JIT_DUMP && file_size(files.original) <= file_size(files.kept)) {
        fd_cleanup(&files.original);
        files.original = -1;
    }
    return files;
}

void jit_files_close(struct jit_files *files)
{
    fd_cleanup(&files->kept);
    fd_cleanup(&files->original);
}
