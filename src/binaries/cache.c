// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/cache.h"

#include "base/vec.h"
#include "binaries/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    DEFAULT_BOUND_MIB = 2048
};

static uint64_t cache_bound(void)
{
    const char *setting = g_getenv("UNSPOOL_CACHE_MIB");
    guint64 mebibytes = DEFAULT_BOUND_MIB;
    if (setting)
        g_ascii_string_to_unsigned(setting, 10, 0, UINT64_MAX >> 20, &mebibytes, NULL);
    return mebibytes << 20;
}

// GLib's functions for these directories remember them under a lock that ThreadSanitizer cannot
// see.
static const char *home_directory(void)
{
    const char *home = g_getenv("HOME") ?: g_get_home_dir();
    return g_path_is_absolute(home) ? home : "/";
}

// A relative path would leave copies of binaries in whichever directory the user is in.
static char *cache_directory(void)
{
    const char *caches = g_getenv("XDG_CACHE_HOME") ?: "";
    return g_path_is_absolute(caches)
               ? g_build_filename(caches, "unspool", NULL)
               : g_build_filename(home_directory(), ".cache", "unspool", NULL);
}

static char *entry_path(const struct build_id *key, const char *part)
{
    g_autofree char *directory = cache_directory();
    return g_strdup_printf("%s/%s.%s", directory, build_id_format(key).text, part);
}

static bool make_directory(void)
{
    g_autofree char *directory = cache_directory();
    return g_mkdir_with_parents(directory, 0700) == 0;
}

char *build_id_path(const char *root, const struct build_id *key)
{
    struct build_id_text hex = build_id_format(key);
    return g_strdup_printf("%s/.build-id/%.2s/%s", root, hex.text, hex.text + 2);
}

static int open_in_perf_layout(const char *root, const struct build_id *key, const char *part)
{
    g_autofree char *entry = build_id_path(root, key);
    int fd = file_open("%s/%s", entry, part);
    // Before 4.8, perf's entry was the file itself.
    return fd >= 0 || g_str_equal(part, "debug") ? fd : file_open("%s", entry);
}

int cache_open(const char *symfs, const struct build_id *key, const char *part)
{
    if (!key->size)
        return -1;
    if (symfs)
        return open_in_perf_layout(symfs, key, part);
    g_autofree char *ours = entry_path(key, part);
    int fd = file_open("%s", ours);
    if (fd >= 0)
        return fd;
    g_autofree char *usual = g_build_filename(home_directory(), ".debug", NULL);
    return open_in_perf_layout(g_getenv("PERF_BUILDID_DIR") ?: usual, key, part);
}

struct error *cache_begin(const struct build_id *key, const char *part, uint64_t size,
                          struct output **result)
{
    uint64_t bound = cache_bound();
    if (!bound)
        return NULL;
    // Stripping keeps the build id, so of two files the larger says more.
    g_autofree char *path = entry_path(key, part);
    struct stat kept;
    if (stat(path, &kept) == 0 && (uint64_t)kept.st_size >= size) {
        utimensat(AT_FDCWD, path, NULL, 0);
        return NULL;
    }
    if (size > bound)
        return error_new("it is larger than the cache; raise UNSPOOL_CACHE_MIB");
    if (!make_directory())
        return error_new("cannot create the directory of %s: %s; set XDG_CACHE_HOME", path,
                         g_strerror(errno));
    return output_open(path, 0600, result);
}

struct error *cache_store(const struct build_id *key, const char *part, int fd)
{
    struct build_id before = file_stamp(fd);
    OWNED(output) *output = NULL;
    TRY(cache_begin(key, part, MAX(file_size(fd), 0), &output));
    if (!output)
        return NULL;
    if (!file_copy(fd, &(off_t){0}, fileno(output->stream)))
        return error_from_errno(errno, "cannot write %s", output->path);
    struct build_id after = file_stamp(fd);
    if (!build_id_equal(&before, &after))
        return error_new("it changed while it was being copied");
    return output_commit(output);
}

int cache_create(const struct build_id *key, const char *part)
{
    g_autofree char *path = entry_path(key, part);
    return cache_bound() && make_directory() ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)
                                             : -1;
}

struct entry {
    char *path;
    uint64_t size, used_at;
    bool is_derived;
};

static int compare_use(const void *left_item, const void *right_item)
{
    const struct entry *left = left_item, *right = right_item;
    return COMPARE(right->is_derived, left->is_derived) ?: COMPARE(left->used_at, right->used_at);
}

void cache_trim(void)
{
    uint64_t bound = cache_bound(), total = 0;
    g_autofree char *directory = cache_directory();
    g_autoptr(GDir) listing = bound ? g_dir_open(directory, 0, NULL) : NULL;
    OWNED_VEC(struct entry) entries = {0};
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        uint64_t size = MAX(status.st_size, status.st_blksize); // so that their number is bounded
        total += size;
        vec_push(&entries,
                 (struct entry){g_steal_pointer(&path), size,
                                status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec,
                                strstr(name, "." CACHE_DERIVED_PREFIX)});
    }
    vec_sort(&entries, compare_use);
    VEC_FOREACH(entry, &entries) {
        if (total > bound && unlink(entry->path) == 0)
            total -= entry->size;
        g_free(entry->path);
    }
}
