// SPDX-License-Identifier: GPL-3.0-or-later
// What the files of this folder share.
#pragma once

#include "base/vec.h"
#include "binaries/binaries.h"
#include "binaries/download.h"

enum {
    PINNED_MAX = 128
};

struct binaries {
    const char *symfs;
    bool is_live, is_same_release;
    struct downloader *downloader; // or NULL

    pthread_mutex_t lock; // taken before a binary's
    GHashTable *by_identity;
    // While recording, the newest files are held open, in case they vanish before they are hit.
    struct binary *pinned[PINNED_MAX];
    size_t pin_count;
};

struct binary {
    struct binaries *set;
    uint32_t index;
    char *path;

    pthread_mutex_t lock;
    struct file_identity recorded;
    // The best knowledge: from the mapping, from a note, or from the file once it is found.
    struct build_id build_id, stamp;
    int held_fd;           // a pin, or an image from a note; or -1
    int32_t failed_in_pid; // the process through which it last could not be pinned
    bool was_sought, has_recorded_key;
    enum binary_state state;
    char *problem;
};

// These return a descriptor or -1.

// Both need the binary's lock. On failure `*mismatch` says how a file at the recorded path
// differed, if there was one.
int binary_search(struct binary *binary, char **mismatch);
int vdso_search(const struct binary *binary);

// Sets `*is_elsewhere` if the file is neither the system's nor in a cache.
int debug_file_search(struct binary *binary, bool may_download, bool *is_elsewhere);
