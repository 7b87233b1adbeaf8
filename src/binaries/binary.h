// SPDX-License-Identifier: GPL-3.0-or-later
// The inside of a binary and of the set, for this folder alone.
#pragma once

#include "base/vec.h"
#include "binaries/binaries.h"
#include "binaries/download.h"
#include "binaries/early_copies.h"

#include <stdatomic.h>

struct binaries {
    const char *symfs;
    bool is_live, is_same_release;
    struct downloader *downloader;     // or NULL
    struct early_copies *early_copies; // while recording
    successor_finder *has_successor;   // or NULL
    void *successor_context;

    pthread_mutex_t lock; // taken before a binary's
    GHashTable *by_name;
    VEC(struct binary *) by_index; // NULL where one has been forgotten
    VEC(uint32_t) free_indexes;
};

struct binary {
    struct binaries *set;
    uint32_t index;
    char *path;
    bool is_memfd;
    char *name; // equal for two mappings of one file
    atomic_bool is_claimed, is_being_kept;
    struct linkage *linkage; // or NULL, until it is needed

    pthread_mutex_t lock;
    struct file_identity recorded;
    // The best knowledge: from the mapping, from a note, or from the file once it is found.
    struct build_id build_id, stamp;
    uint32_t variant;
    struct build_id fitting_stamps[2]; // of the first and the last file that was found to fit it
    int vdso_image;                    // or -1
    bool was_sought, has_recorded_key;
    enum binary_state state;
    char *problem;
};

char *binary_name_for(const struct file_identity *identity);
// One that belongs to no table.
struct binary *binary_new(struct binaries *binaries, const struct file_identity *identity);
void binary_free(struct binary *binary);
DEFINE_OWNED(binary)
// A file that was found could not be read after all, for this reason; with 0, it was overwritten.
void binary_note_loss(struct binary *binary, int errnum);
