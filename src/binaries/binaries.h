// SPDX-License-Identifier: GPL-3.0-or-later
// The files that were mapped: one object for each, shared by all processes.
#pragma once

#include "base/build_id.h"
#include "base/guard.h"
#include "unwind/cursor.h"

#include <glib.h>
#include <libelf.h>

// What the kernel appends to the path of a file that has lost its name.
#define DELETED_MARK " (deleted)"

// What a recording knows of a mapped file.
struct file_identity {
    const char *path;
    struct build_id build_id;
    uint32_t variant; // of that build id; see variant.h
    uint32_t major, minor;
    uint64_t inode, generation; // 0 if not known
    int64_t perf_ended_at;      // for a recording by perf, in nanoseconds since 1970; or 0
    bool has_late_id;           // the build id is of whatever lay at the path at that end
    int64_t mapped_at;          // if so, by the same clock; or 0
    // Where it was mapped: while recording, that is the way to files that have no usable path.
    int32_t pid;
    uint64_t start, end;
    bool is_32_bit_address; // tells the two vDSOs of a 64-bit kernel apart
    bool is_given;          // the user named this path, so --symfs does not apply
};

enum binary_state {
    BINARY_FOUND,
    BINARY_MISSING,
    BINARY_CHANGED,
    BINARY_UNREADABLE,
};

struct binaries_options {
    const char *symfs;          // or NULL; must outlive the set
    const char *kernel_release; // of the recording, or NULL
    bool is_live;               // the processes are running now, on this machine
};

struct binaries;
struct binary;

struct binaries *binaries_new(const struct binaries_options *options);
void binaries_free(struct binaries *binaries);
DEFINE_OWNED(binaries)

// Whether the recording shows that another file took this one's path. Any thread may ask.
typedef bool successor_finder(void *context, const struct file_identity *file);
// It is asked about files with a late build id that cannot be checked on this machine.
void binaries_ask_for_successors(struct binaries *binaries, successor_finder *find, void *context);

// Everything below is safe from any thread.

bool binaries_are_live(const struct binaries *binaries);
const char *binaries_symfs(const struct binaries *binaries);
// Called for each executable mapping of a file or of the vDSO.
struct binary *binaries_intern(struct binaries *binaries, const struct file_identity *identity);
// Frees binaries that are not in the set `mapped`, once there are many. Others get their indexes.
void binaries_retain(struct binaries *binaries, GHashTable *mapped);
// True only the first time, for one thread. The binary then lives at least until its release.
bool binary_claim(struct binary *binary);
void binary_release(struct binary *binary);

uint32_t binary_index(const struct binary *binary);   // dense, from 0
const char *binary_path(const struct binary *binary); // as recorded
// Whether /proc would show it under this path, now or once it has been deleted.
bool binary_has_path(const struct binary *binary, const char *path);
bool binary_is_vdso(const struct binary *binary);
bool binary_is_memfd(const struct binary *binary);
// Its inode, if the file may have been overwritten before the recorder could look at it; or 0.
uint64_t binary_unstamped_inode(const struct binary *binary);
// Where under --symfs it is looked for, if the recording has no key for it.
const char *binary_bundled_path(const struct binary *binary);

// The rest search for the file on first need.
struct build_id binary_build_id(struct binary *binary);
enum binary_state binary_state(struct binary *binary);
// What is wrong with the file, or in doubt, and the remedy; or NULL.
const char *binary_problem(struct binary *binary);
// Each call gives a descriptor of the caller's own, whose offset may be shared; or -1.
int binary_open(struct binary *binary);
// Each call gives a handle of the caller's own, for elf_end() before the set is freed; or NULL.
// It maps the file, so it is not for use while recording.
Elf *binary_open_elf(struct binary *binary);

// The time of the file that ran, in nanoseconds since 1970, if that is known and no later than
// `latest`; or 0. A copy's own time does not count.
int64_t binary_build_time(struct binary *binary, int64_t latest);

// The name under which caches and bundles hold the file: its build id, or else a hash of its
// inode, size and time. Empty if the recording has neither.
struct build_id binary_key(struct binary *binary);
// False if the key was learnt from the file that was found.
bool binary_has_recorded_key(struct binary *binary);
