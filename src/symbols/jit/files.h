// SPDX-License-Identifier: GPL-3.0-or-later
// Where the files lie in which each process announces the code that it generates.
#pragma once

#include "perfdata/record.h"
#include "symbols/jit/code.h"
#include "symbols/jit/origin.h"

// What the records say of one process. Start with `pid` set and the rest zero.
struct jit_source {
    int32_t pid;
    char *dump_path;     // it maps that file, so that recordings have the path; or NULL
    struct build_id key; // under which the recorder cached its files, if it did
    struct jit_origin origin;
};

enum jit_verdict {
    JIT_TRUSTED,
    JIT_UNCHECKED, // the process outlived the recording, but is gone now
    JIT_UNDATED,   // the recording does not date the process, and the file is from outside its span
    JIT_REFUSED,   // the file is from another time
    JIT_FOREIGN,   // the file is another user's
};

// The descriptors of one of a process's files, or -1.
struct jit_files {
    int kept;     // the recorder's copy
    int original; // which may tell more: a JVM writes its map only when asked, or at its exit
    enum jit_verdict verdict; // on the original
};

// Whether the samples have the clock by which runtimes stamp their files.
bool jit_times_are_comparable(const struct recording *recording);
// Whether the record says anything of its process's JIT files.
bool jit_source_is_told_by(const struct record *record);
// Takes such a record.
void jit_source_observe(struct jit_source *source, const struct record *record);
void jit_source_clear(struct jit_source *source);

// Gives the process a key, and appends the NOTE_JIT that tells it and the origin.
void jit_source_append_note(struct jit_source *source, uint64_t time, GByteArray *notes);
// The name of the format in caches and bundles.
const char *jit_format_part(enum jit_format format);
// Where the process wrote the file, if `pid` is its number in its own namespace; or NULL.
char *jit_source_path(const struct jit_source *source, enum jit_format format, int32_t pid);
// An `end_time` of 0 means that the process is not known to have ended.
struct jit_files jit_source_open(const struct jit_source *source, const struct recording *recording,
                                 uint64_t end_time, enum jit_format format, const char *symfs);
void jit_files_close(struct jit_files *files);
// Anybody may write to /tmp, so this follows no link, and takes only a file of `owner` or root.
// errno is EPERM if it is another user's.
int jit_file_open(const char *path, uid_t owner);
