// SPDX-License-Identifier: GPL-3.0-or-later
// The set of mapped files.
#include "binaries/binary.h"
#include "binaries/vdso.h"

#include <sys/utsname.h>

enum {
    UNMAPPED_KEPT = 1024 // programs that come again need not be looked for again
};

struct binaries *binaries_new(const struct binaries_options *options)
{
    struct binaries *binaries = g_new0(struct binaries, 1);
    struct utsname running;
    binaries->symfs = options->symfs;
    binaries->is_live = options->is_live;
    binaries->is_same_release =
        uname(&running) == 0 && g_strcmp0(options->kernel_release, running.release) == 0;
    if (!options->symfs && !options->is_live)
        binaries->downloader = downloader_new();
    pthread_mutex_init(&binaries->lock, NULL);
    binaries->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    if (options->is_live)
        binaries->early_copies = early_copies_new();
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    VEC_FOREACH(binary, &binaries->by_index)
        g_clear_pointer(binary, binary_free);
    vec_free(&binaries->by_index);
    vec_free(&binaries->free_indexes);
    g_hash_table_destroy(binaries->by_name);
    g_clear_pointer(&binaries->early_copies, early_copies_free);
    downloader_free(binaries->downloader);
    g_free(binaries);
}

void binaries_ask_for_successors(struct binaries *binaries, successor_finder *find, void *context)
{
    binaries->has_successor = find;
    binaries->successor_context = context;
}

bool binaries_are_live(const struct binaries *binaries)
{
    return binaries->is_live;
}

const char *binaries_symfs(const struct binaries *binaries)
{
    return binaries->symfs;
}

// While recording. Returns false if the file could not be had before, and deserves another search:
// a build id may come back, as when a program is copied over with itself.
static bool note_mapping(struct binary *binary, const struct file_identity *identity)
{
    LOCK_FOR_SCOPE(&binary->lock);
    // The newest process is the likeliest to be still there when the file is needed.
    binary->recorded.pid = identity->pid;
    binary->recorded.start = identity->start;
    binary->recorded.end = identity->end;
    if (binary_is_vdso(binary) && binary->vdso_image < 0 && !binary->was_sought)
        binary->vdso_image = vdso_search(binary);
    return binary->state == BINARY_FOUND || !identity->build_id.size;
}

static struct binary *add(struct binaries *binaries, const struct file_identity *identity)
{
    struct binary *binary = binary_new(binaries, identity);
    binary->index = binaries->free_indexes.count
                        ? binaries->free_indexes.items[--binaries->free_indexes.count]
                        : vec_push(&binaries->by_index, NULL);
    binaries->by_index.items[binary->index] = binary;
    g_hash_table_replace(binaries->by_name, binary->name, binary);
    return binary;
}

struct binary *binaries_intern(struct binaries *binaries, const struct file_identity *identity)
{
    g_autofree char *name = binary_name_for(identity);
    LOCK_FOR_SCOPE(&binaries->lock);
    struct binary *binary = g_hash_table_lookup(binaries->by_name, name) ?: add(binaries, identity);
    return !binaries->is_live || note_mapping(binary, identity) ? binary : add(binaries, identity);
}

void binaries_retain(struct binaries *binaries, GHashTable *mapped)
{
    LOCK_FOR_SCOPE(&binaries->lock);
    if (binaries->by_index.count - binaries->free_indexes.count <
        g_hash_table_size(mapped) + UNMAPPED_KEPT)
        return;
    VEC_FOREACH(slot, &binaries->by_index) {
        struct binary *binary = *slot;
        if (!binary || binary->is_being_kept || g_hash_table_contains(mapped, binary))
            continue;
        if (g_hash_table_lookup(binaries->by_name, binary->name) == binary)
            g_hash_table_remove(binaries->by_name, binary->name);
        vec_push(&binaries->free_indexes, binary->index);
        g_clear_pointer(slot, binary_free);
    }
}
