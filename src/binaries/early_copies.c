// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/early_copies.h"

#include "binaries/elf_file.h"

enum {
    COUNT_MAX = 2048,
    TOTAL_MAX = EARLY_COPY_MAX + (32 << 20),
};

struct early_copies {
    pthread_mutex_t lock;
    GHashTable *by_name;
    GQueue names; // oldest first
    size_t total;
};

static void copy_free(void *item)
{
    struct early_copy *copy = item;
    g_bytes_unref(copy->bytes);
    g_free(copy);
}

struct early_copies *early_copies_new(void)
{
    struct early_copies *copies = g_new0(struct early_copies, 1);
    pthread_mutex_init(&copies->lock, NULL);
    copies->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, copy_free);
    return copies;
}

void early_copies_free(struct early_copies *copies)
{
    g_queue_clear(&copies->names);
    g_hash_table_destroy(copies->by_name);
    g_free(copies);
}

static size_t size_of(const struct early_copy *copy)
{
    return copy->bytes ? g_bytes_get_size(copy->bytes) : 0;
}

void early_copies_put(struct early_copies *copies, const char *name, struct early_copy fresh)
{
    LOCK_FOR_SCOPE(&copies->lock);
    struct early_copy *copy = g_hash_table_lookup(copies->by_name, name);
    if (!copy) {
        g_queue_push_tail(&copies->names, g_strdup(name));
        g_hash_table_insert(copies->by_name, copies->names.tail->data,
                            copy = g_new0(struct early_copy, 1));
    }
    copies->total -= size_of(copy);
    g_bytes_unref(copy->bytes);
    *copy = fresh;
    copies->total += size_of(copy);
    while (copies->names.length > COUNT_MAX || copies->total > TOTAL_MAX) {
        const char *oldest = g_queue_pop_head(&copies->names);
        copies->total -= size_of(g_hash_table_lookup(copies->by_name, oldest));
        g_hash_table_remove(copies->by_name, oldest);
    }
}

bool early_copies_know(struct early_copies *copies, const char *name, int32_t pid)
{
    LOCK_FOR_SCOPE(&copies->lock);
    const struct early_copy *copy = g_hash_table_lookup(copies->by_name, name);
    // A JIT compiler may map one memfd thousands of times.
    return copy && (!copy->failed_in_pid || copy->failed_in_pid == pid);
}

bool early_copies_spare_original(struct early_copies *copies, const char *name)
{
    LOCK_FOR_SCOPE(&copies->lock);
    const struct early_copy *copy = g_hash_table_lookup(copies->by_name, name);
    return copy && copy->spares_original;
}

int early_copies_open(struct early_copies *copies, const char *name)
{
    LOCK_FOR_SCOPE(&copies->lock);
    const struct early_copy *copy = g_hash_table_lookup(copies->by_name, name);
    return copy && copy->bytes ? file_from_bytes(g_bytes_get_data(copy->bytes, NULL), size_of(copy))
                               : -1;
}
