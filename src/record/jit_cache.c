// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/jit_cache.h"

#include "base/descriptors.h"
#include "base/diag.h"
#include "base/procfs.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/sideband.h"
#include "record/map_copy.h"
#include "symbols/jit/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct copy {
    int held; // the original, or -1
    ino_t inode;
    off_t size;
    bool has_failed;
};

struct followed {
    uint64_t serial;          // of the process
    struct jit_source source; // it has a key once a sample has hit its generated code
    char *root;               // where we see its root directory
    uint32_t early_owner;     // as the recorder saw it when code was first mapped
    bool has_early_owner;
    bool has_lost_main_thread;
    int container[2]; // its mount namespace and its root, or -1
    struct copy copies[JIT_FORMAT_COUNT];
    struct map_copy map;
};

struct jit_cache {
    GHashTable *by_pid;
    // By its index, the serial of each process that has its note. A last sample may come after we
    // have finished with the process.
    VEC(uint64_t) noted;
};

static int open_original(const struct followed *followed, enum jit_format format)
{
    const struct jit_source *source = &followed->source;
    g_autofree char *path = jit_source_path(source, format, source->origin.inner_pid);
    if (!path)
        return -1;
    g_autofree char *inside = g_strconcat(followed->root, path, NULL);
    OWNED_FD fd = jit_file_open(inside, source->origin.owner);
    if (fd < 0 && *followed->root && source->origin.inner_pid == source->pid)
        fd = jit_file_open(path, source->origin.owner);
    return fd >= 0 && jit_origin_may_have_written(&source->origin, 0, fd) ? fd_steal(&fd) : -1;
}

static bool dump_has_grown(struct copy *copy, int original)
{
    struct stat status;
    if (fstat(original, &status) != 0)
        return false;
    if (status.st_ino != copy->inode || status.st_size < copy->size)
        copy->size = 0;
    copy->inode = status.st_ino;
    return status.st_size != copy->size;
}

static void update_copy(struct followed *followed, enum jit_format format, bool is_last)
{
    struct copy *copy = &followed->copies[format];
    OWNED_FD opened = copy->held < 0 && !copy->has_failed ? open_original(followed, format) : -1;
    // Holding a file keeps its names within reach if it is deleted, but also keeps its mount busy.
    if (descriptor_is_spare(opened) && !file_may_be_unmounted(opened))
        copy->held = fd_steal(&opened);
    int original = MAX(copy->held, opened);
    if (copy->has_failed || !cache_bound())
        return;
    struct map_lines lines;
    if (format == JIT_MAP ? !map_copy_look(&followed->map, original, is_last, &lines)
                          : !dump_has_grown(copy, original))
        return;
    OWNED_FD target = cache_create(&followed->source.key, jit_format_part(format), original);
    copy->has_failed = target < 0 || lseek(target, copy->size, SEEK_SET) < 0 ||
                       !(format == JIT_MAP ? map_lines_append(&lines, original, target, &copy->size)
                                           : file_copy(original, &copy->size, target));
    if (copy->has_failed)
        diag_warn("cannot keep a copy of the JIT names of process %d: %s", followed->source.pid,
                  g_strerror(errno));
    // A part would give replaced code its old name.
    (void)!ftruncate(target, copy->has_failed ? 0 : copy->size);
}

static void update_copies(struct followed *followed, bool is_last)
{
    for (enum jit_format format = 0; followed->root && format < JIT_FORMAT_COUNT; format++)
        update_copy(followed, format, is_last);
}

static void finish(void *item)
{
    struct followed *followed = item;
    update_copies(followed, true);
    for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++)
        fd_cleanup(&followed->copies[format].held);
    for (size_t i = 0; i < G_N_ELEMENTS(followed->container); i++)
        fd_cleanup(&followed->container[i]);
    jit_source_clear(&followed->source);
    g_free(followed->root);
    g_free(followed);
}

struct jit_cache *jit_cache_new(void)
{
    struct jit_cache *cache = g_new0(struct jit_cache, 1);
    cache->by_pid = g_hash_table_new_full(NULL, NULL, NULL, finish);
    return cache;
}

void jit_cache_free(struct jit_cache *cache)
{
    g_hash_table_destroy(cache->by_pid);
    vec_free(&cache->noted);
    g_free(cache);
}

// Finishes with any earlier program that had the pid.
static struct followed *find_followed(struct jit_cache *cache, const struct process *process)
{
    struct followed *followed = g_hash_table_lookup(cache->by_pid, GINT_TO_POINTER(process->pid));
    if (!followed || followed->serial == process->serial)
        return followed;
    g_hash_table_remove(cache->by_pid, GINT_TO_POINTER(process->pid));
    return NULL;
}

static struct followed *followed_of(struct jit_cache *cache, const struct process *process)
{
    struct followed *followed = find_followed(cache, process);
    if (!followed) {
        followed = g_new(struct followed, 1);
        *followed = (struct followed){.serial = process->serial,
                                      .source.pid = process->pid,
                                      .container = {-1, -1},
                                      .copies = {{.held = -1}, {.held = -1}}};
        g_hash_table_insert(cache->by_pid, GINT_TO_POINTER(process->pid), followed);
    }
    followed->has_lost_main_thread = process->end_time;
    return followed;
}

void jit_cache_observe(struct jit_cache *cache, const struct process *process,
                       const struct record *record)
{
    struct mmap_record mmap;
    struct followed *followed = find_followed(cache, process);
    if (jit_source_is_told_by(record)) {
        jit_source_observe(&followed_of(cache, process)->source, record);
    } else if (record->type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap) &&
               !mmap.inode && (mmap.generation & MMAP_HAS_USER)) {
        followed = followed_of(cache, process);
        followed->early_owner = (uint32_t)mmap.generation;
        followed->has_early_owner = true;
    } else if (followed) {
        followed->has_lost_main_thread = process->end_time;
    }
}

// A container's mounts go when its last process does, which may be before we have its last names.
// Holding its namespace prevents that, and keeps none of its mounts busy but the root.
static char *find_root(int32_t pid, int container[2])
{
    g_autofree char *namespace_link = g_strdup_printf("/proc/%d/ns/mnt", pid);
    g_autofree char *root_link = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *ours = g_file_read_link("/proc/self/ns/mnt", NULL);
    g_autofree char *theirs = g_file_read_link(namespace_link, NULL);
    if (!theirs || g_strcmp0(ours, theirs) == 0) {
        g_autofree char *root = g_file_read_link(root_link, NULL);
        return g_strdup(root && !g_str_equal(root, "/") ? root : "");
    }
    OWNED_FD mounts = open(namespace_link, O_RDONLY | O_CLOEXEC);
    OWNED_FD root = open(root_link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!descriptor_is_spare(mounts) || !descriptor_is_spare(root))
        return g_steal_pointer(&root_link);
    container[0] = fd_steal(&mounts);
    container[1] = fd_steal(&root);
    return g_strdup_printf("/proc/self/fd/%d", container[1]);
}

void jit_cache_follow(struct jit_cache *cache, const struct process *process, uint64_t time,
                      GByteArray *notes)
{
    vec_extend_to(&cache->noted, process->index + 1);
    if (cache->noted.items[process->index] == process->serial)
        return;
    cache->noted.items[process->index] = process->serial;
    struct followed *followed = followed_of(cache, process);
    followed->source.origin = jit_origin_of(process->pid, process->start_time);
    if (!followed->source.origin.birth && followed->has_early_owner)
        followed->source.origin.owner = followed->early_owner;
    jit_source_append_note(&followed->source, time, notes);
    followed->root = find_root(process->pid, followed->container);
    update_copies(followed, false);
}

// Other threads may outlive the main one, which is counted until the process has been waited for.
static bool has_ended(const struct followed *followed)
{
    return followed->has_lost_main_thread &&
           proc_status_number(followed->source.pid, "Threads", 0) <= 1;
}

void jit_cache_flush(struct jit_cache *cache)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, cache->by_pid);
    for (void *followed; g_hash_table_iter_next(&each, NULL, &followed);) {
        if (has_ended(followed))
            g_hash_table_iter_remove(&each);
        else
            update_copies(followed, false);
    }
}
