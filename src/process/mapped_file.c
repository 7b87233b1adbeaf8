// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/mapped_file.h"

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/anon_hugepage", "/dev/zero", "/SYSV",
                                           "[anon",  "[heap]",         "[stack"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]))
            return true;
    }
    return !*path;
}

bool path_is_transient(const char *path)
{
    return is_anonymous(path) || g_str_has_suffix(path, DELETED_MARK);
}

bool path_is_file(const char *path)
{
    return *path != '[' && !is_anonymous(path);
}

bool file_of_mmap(const struct mmap_record *mmap, struct file_identity *identity)
{
    *identity = (struct file_identity){
        .path = mmap->path,
        .build_id = mmap->build_id,
        .variant = mmap->variant,
        .major = mmap->major,
        .minor = mmap->minor,
        .inode = mmap->inode,
        .generation = mmap->generation,
        .pid = mmap->pid,
        .start = mmap->start,
        .end = mmap->start + mmap->size,
        .is_32_bit_address = mmap->start <= UINT32_MAX,
    };
    return !is_anonymous(mmap->path);
}

void listed_ids_clear(struct listed_ids *listed)
{
    g_clear_pointer(&listed->by_path, g_hash_table_unref);
}

// A pipe can list more files at any time.
static const struct build_id *listed_id_of(struct listed_ids *listed, const char *path)
{
    if (!listed->by_path)
        listed->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    while (listed->count < listed->recording->files.count) {
        const struct listed_file *file = &listed->recording->files.items[listed->count++];
        void *known;
        if (!g_hash_table_lookup_extended(listed->by_path, file->path, NULL, &known))
            g_hash_table_insert(listed->by_path, file->path, g_memdup2(&file->id, sizeof file->id));
        else if (known && !build_id_equal(known, &file->id))
            g_hash_table_insert(listed->by_path, file->path, NULL);
    }
    return g_hash_table_lookup(listed->by_path, path);
}

void listed_ids_complete(struct listed_ids *listed, uint64_t time, struct file_identity *identity)
{
    const struct recording *recording = listed->recording;
    if (!recording->is_ours) {
        identity->variant = 0;
        identity->perf_ended_at = recording->is_piped ? 0 : recording->written_at;
    }
    const struct build_id *id =
        identity->build_id.size ? NULL : listed_id_of(listed, identity->path);
    if (!id || !id->size)
        return;
    identity->build_id = *id;
    identity->has_late_id = identity->inode;
    if (identity->has_late_id && recording->last_sample_time)
        identity->mapped_at = recording_date(recording, time);
}
