// SPDX-License-Identifier: GPL-3.0-or-later
// The files that were mapped: one object for each, shared by all processes.
#pragma once

#include "base/build_id.h"
#include "base/guard.h"

#include <libelf.h>

// What a recording knows of a mapped file.
struct file_identity {
    const char *path;
    struct build_id build_id;
    uint32_t major, minor;
    uint64_t inode, generation; // 0 if not known
    // Where it was mapped: while recording, that is the way to files that have no usable path.
    int32_t pid;
    uint64_t start, end;
    bool is_32_bit_address; // tells the two vDSOs of a 64-bit kernel apart
};

enum binary_state {
    BINARY_FOUND,
    BINARY_MISSING,
    BINARY_CHANGED,
};

struct binaries_options {
    const char *symfs; // or NULL; must outlive the set
    bool is_live;      // the processes are running now, on this machine
};

struct binaries;
struct binary;

struct binaries *binaries_new(const struct binaries_options *options);
void binaries_free(struct binaries *binaries);
DEFINE_OWNED(binaries)

// Called from one thread, for each executable mapping of a file or of the vDSO.
struct binary *binaries_intern(struct binaries *binaries, const struct file_identity *identity);

// The rest is safe from any thread. The search for a file happens on first need, once.
uint32_t binary_index(const struct binary *binary);   // dense, from 0
const char *binary_path(const struct binary *binary); // as recorded
struct build_id binary_build_id(struct binary *binary);
enum binary_state binary_state(struct binary *binary);
// Each call gives a handle of the caller's own, for elf_end() before the set is freed; or NULL.
Elf *binary_open_elf(struct binary *binary);
Elf *binary_open_debug_elf(struct binary *binary, bool may_download);
