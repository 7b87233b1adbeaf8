// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/lookahead.h"

#include "perfdata/sideband.h"

enum {
    CPUS_MAX = 1 << 16,
    TENANTS_MAX = 256, // of one path; the last place is the newest one's
};

// A file that was mapped under some path.
struct tenant {
    uint64_t inode, generation;
    uint64_t first_mapped, last_mapped;
};

struct lookahead {
    const struct source *source;
    pthread_mutex_t lock;
    GHashTable *tenants; // by device and path, a GArray; NULL before the pass
    struct losses losses;
    VEC(uint64_t) last_times; // by CPU
    bool lacks_cpus;
};

struct lookahead *lookahead_new(const struct source *source)
{
    struct lookahead lookahead = {source, .lock = PTHREAD_MUTEX_INITIALIZER};
    return g_memdup2(&lookahead, sizeof lookahead);
}

void lookahead_free(struct lookahead *lookahead)
{
    g_clear_pointer(&lookahead->tenants, g_hash_table_unref);
    vec_free(&lookahead->last_times);
    g_free(lookahead);
}

static char *place_of(uint32_t major, uint32_t minor, const char *path)
{
    return g_strdup_printf("%x:%x %s", major, minor, path);
}

// The mappings that perf reads from /proc have no generation.
static struct tenant *find_tenant(GArray *tenants, uint64_t inode, uint64_t generation)
{
    for (guint i = 0; tenants && i < tenants->len; i++) {
        struct tenant *each = &g_array_index(tenants, struct tenant, i);
        if (each->inode == inode &&
            (each->generation == generation || !each->generation || !generation))
            return each;
    }
    return NULL;
}

static void note_mapping(struct lookahead *lookahead, const struct mmap_record *mmap, uint64_t time)
{
    g_autofree char *place = place_of(mmap->major, mmap->minor, mmap->path);
    GArray *tenants = g_hash_table_lookup(lookahead->tenants, place);
    if (!tenants) {
        tenants = g_array_new(false, false, sizeof(struct tenant));
        g_hash_table_insert(lookahead->tenants, g_steal_pointer(&place), tenants);
    }
    struct tenant *known = find_tenant(tenants, mmap->inode, mmap->generation);
    if (known) {
        known->first_mapped = MIN(known->first_mapped, time);
        known->last_mapped = MAX(known->last_mapped, time);
        return;
    }
    g_array_set_size(tenants, MIN(tenants->len, TENANTS_MAX - 1));
    g_array_append_vals(tenants, &(struct tenant){mmap->inode, mmap->generation, time, time}, 1);
}

static void note_ring(struct lookahead *lookahead, const struct record *record)
{
    uint32_t cpu = record_cpu(record);
    lookahead->lacks_cpus |= cpu >= CPUS_MAX;
    if (lookahead->lacks_cpus)
        return;
    vec_extend_to(&lookahead->last_times, cpu + 1);
    lookahead->last_times.items[cpu] = MAX(lookahead->last_times.items[cpu], record->time);
}

static void take_record(void *context, const struct record *record)
{
    struct lookahead *lookahead = context;
    struct mmap_record mmap;
    if (record->time && record->event)
        note_ring(lookahead, record);
    ring_losses_observe(&lookahead->losses, record);
    if (record->type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap) && mmap.inode)
        note_mapping(lookahead, &mmap, record->time);
}

static void look_once(struct lookahead *lookahead)
{
    LOCK_FOR_SCOPE(&lookahead->lock);
    if (lookahead->tenants)
        return;
    lookahead->tenants =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    if (lookahead->source->survey)
        lookahead->source->survey(lookahead->source, take_record, lookahead);
}

uint64_t lookahead_untold_loss(struct lookahead *lookahead)
{
    look_once(lookahead);
    if (lookahead->losses.by_event <= lookahead->losses.in_rings)
        return UINT64_MAX;
    // It began after the last record of its ring, and which ring that was is not recorded.
    uint64_t earliest = UINT64_MAX - 1;
    VEC_FOREACH(time, &lookahead->last_times)
        earliest = MIN(earliest, *time ?: earliest);
    return lookahead->lacks_cpus ? 0 : earliest;
}

// Files in two mount namespaces can have one path too, but those are in use side by side.
bool lookahead_has_successor(struct lookahead *lookahead, const struct file_identity *file)
{
    look_once(lookahead);
    g_autofree char *place = place_of(file->major, file->minor, file->path);
    GArray *tenants = g_hash_table_lookup(lookahead->tenants, place);
    const struct tenant *own = find_tenant(tenants, file->inode, file->generation);
    if (!own)
        return tenants && tenants->len == TENANTS_MAX;
    for (guint i = 0; i < tenants->len; i++) {
        if (g_array_index(tenants, struct tenant, i).first_mapped > own->last_mapped)
            return true;
    }
    return false;
}
