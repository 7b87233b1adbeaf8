// SPDX-License-Identifier: GPL-3.0-or-later
// Where the files lie in which each process announces the code that it generates.
#pragma once

#include "perfdata/record.h"
#include "process/machine.h"
#include "symbols/jit/code.h"
#include "symbols/jit/origin.h"

// One program image. It lives as long as the set.
struct jit_process {
    uint32_t index; // dense, from 0
    int32_t pid;
    struct jit_process *parent; // whose code it inherited, or NULL
    char *dump_path;            // it maps that file, so that recordings have the path; or NULL
    struct build_id key;        // under which the recorder cached its files, if it did
    struct jit_origin origin;
    uint64_t end_time; // 0 until it exits or execs
};

enum jit_verdict {
    JIT_TRUSTED,
    JIT_UNCHECKED, // the process outlived the recording, but is gone now
    JIT_REFUSED,   // the file is from another time
    JIT_FOREIGN,   // the file is another user's
};

// The descriptors of one of a process's files, or -1.
struct jit_files {
    int kept;     // the recorder's copy
    int original; // which may tell more: a JVM writes its map only when asked, or at its exit
    enum jit_verdict verdict; // on the original
};

struct jit_processes;

struct jit_processes *jit_processes_new(void);
void jit_processes_free(struct jit_processes *processes);

void jit_processes_observe(struct jit_processes *processes, const struct record *record);
// As of the last record.
struct jit_process *jit_processes_get(struct jit_processes *processes, int32_t pid);

bool jit_is_dump_path(const char *path);
void jit_process_set_dump(struct jit_process *process, const char *path);
// Gives the process a key, and appends the NOTE_JIT that tells it and the origin.
void jit_process_append_note(struct jit_process *process, uint64_t time, GByteArray *notes);
// The name of the format in caches and bundles.
const char *jit_format_part(enum jit_format format);
// Where the process wrote the file, if `pid` is its number in its own namespace; or NULL.
char *jit_process_path(const struct jit_process *process, enum jit_format format, int32_t pid);
struct jit_files jit_process_open(const struct jit_process *process, enum jit_format format,
                                  const char *symfs);
void jit_files_close(struct jit_files *files);
// Anybody may write to /tmp, so this follows no link, and takes only a file of `owner` or root.
// errno is EPERM if it is another user's.
int jit_file_open(const char *path, uid_t owner);
