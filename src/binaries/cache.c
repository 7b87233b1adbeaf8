// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/cache.h"

#include "base/vec.h"
#include "binaries/cache_location.h"
#include "binaries/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

enum {
    DEFAULT_BOUND_MIB = 2048,
    FREE_SPACE_SHARE = 10, // the profiled program may need the disk
};

uint64_t cache_bound(void)
{
    const char *setting = g_getenv("UNSPOOL_CACHE_MIB");
    guint64 mebibytes = DEFAULT_BOUND_MIB;
    if (setting)
        g_ascii_string_to_unsigned(setting, 10, 0, UINT64_MAX >> 20, &mebibytes, NULL);
    return mebibytes << 20;
}

static char *entry_path(const struct cache_location *location, const struct build_id *key,
                        const char *part)
{
    return g_strdup_printf("%s/%s.%s", location->directory, build_id_format(key).text, part);
}

char *build_id_path(const char *root, const struct build_id *key)
{
    struct build_id_text hex = build_id_format(key);
    return g_strdup_printf("%s/.build-id/%.2s/%s", root, hex.text, hex.text + 2);
}

static int open_in_perf_layout(const char *root, const struct build_id *key, const char *part)
{
    g_autofree char *entry = build_id_path(root, key);
    return file_open("%s/%s", entry, part);
}

static int open_entry(const struct cache_location *location, const struct build_id *key,
                      const char *part)
{
    if (!location->directory || !key->size)
        return -1;
    g_autofree char *path = entry_path(location, key, part);
    AS_USER_FOR_SCOPE(location->user);
    return file_open("%s", path);
}

int cache_open_own(const struct build_id *key, const char *part)
{
    OWNED_CACHE_LOCATIONS locations = cache_locations_find();
    int fd = open_entry(&locations.shared, key, part);
    return fd >= 0 ? fd : open_entry(&locations.own, key, part);
}

int cache_open_perfs(const struct build_id *key, const char *part)
{
    g_autofree char *usual = g_build_filename(home_directory(), ".debug", NULL);
    return open_in_perf_layout(g_getenv("PERF_BUILDID_DIR") ?: usual, key, part);
}

int cache_open(const char *symfs, const struct build_id *key, const char *part)
{
    if (!key->size)
        return -1;
    if (symfs)
        return open_in_perf_layout(symfs, key, part);
    int fd = cache_open_own(key, part);
    return fd >= 0 ? fd : cache_open_perfs(key, part);
}

static struct error *prepare(const struct cache_location *location)
{
    int errnum = cache_location_prepare(location);
    if (!errnum)
        return NULL;
    return error_new("cannot write in %s: %s; %sset XDG_CACHE_HOME",
                     location->directory ?: "root's home", g_strerror(errnum),
                     errnum == EACCES ? "give it to its user with chown -R, or " : "");
}

struct error *cache_check_sharing(void)
{
    OWNED_CACHE_LOCATIONS locations = cache_locations_find();
    return cache_bound() && locations.shared.directory
               ? error_wrap(prepare(&locations.shared),
                            "copies go to root's cache, not to that of user %u",
                            locations.shared.user)
               : NULL;
}

static struct error *make_room(const struct cache_location *location, uint64_t size)
{
    if (size > cache_bound())
        return error_new("it is larger than the cache; raise UNSPOOL_CACHE_MIB");
    TRY(prepare(location));
    struct statvfs disk;
    if (statvfs(location->directory, &disk) == 0 && disk.f_blocks &&
        size > disk.f_bavail * disk.f_frsize / FREE_SPACE_SHARE)
        return error_new("the disk of %s is nearly full; set XDG_CACHE_HOME", location->directory);
    return NULL;
}

static struct error *begin_entry(const struct build_id *key, const char *part, uint64_t size,
                                 int original, struct output **result)
{
    if (!cache_bound())
        return NULL;
    OWNED_CACHE_LOCATIONS locations = cache_locations_find();
    const struct cache_location *location = cache_location_for(&locations, original);
    // Stripping keeps the build id, so of two files the larger says more.
    OWNED_FD kept = open_entry(location, key, part);
    if (kept >= 0 && (uint64_t)file_size(kept) >= size) {
        AS_USER_FOR_SCOPE(location->user);
        futimens(kept, NULL);
        return NULL;
    }
    TRY(make_room(location, size));
    g_autofree char *path = entry_path(location, key, part);
    return output_open_private(path, location->user, result);
}

struct error *cache_begin(const struct build_id *key, const char *part, uint64_t size,
                          struct output **result)
{
    return begin_entry(key, part, size, -1, result);
}

struct error *cache_begin_copy(const struct build_id *key, const char *part, int fd,
                               struct output **result)
{
    struct build_id before = file_stamp(fd);
    OWNED(output) *output = NULL;
    TRY(begin_entry(key, part, MAX(file_size(fd), 0), fd, &output));
    if (!output)
        return NULL;
    if (!file_copy(fd, &(off_t){0}, fileno(output->stream)))
        return error_from_errno(errno, "cannot write %s", output->path);
    if (!file_has_stamp(fd, &before))
        return error_new("it changed while it was being copied");
    *result = g_steal_pointer(&output);
    return NULL;
}

struct error *cache_store(const struct build_id *key, const char *part, int fd)
{
    OWNED(output) *output = NULL;
    TRY(cache_begin_copy(key, part, fd, &output));
    return output ? output_commit(output) : NULL;
}

#define BUILD_TIME_ATTRIBUTE "user.unspool.build-time"

void cache_note_build_time(const struct build_id *key, const char *part, int original, int64_t time)
{
    if (!time || !cache_bound())
        return;
    OWNED_CACHE_LOCATIONS locations = cache_locations_find();
    const struct cache_location *location = cache_location_for(&locations, original);
    OWNED_FD entry = open_entry(location, key, part);
    AS_USER_FOR_SCOPE(location->user);
    if (entry >= 0 && cache_build_time(entry) != time)
        fsetxattr(entry, BUILD_TIME_ATTRIBUTE, &time, sizeof time, 0);
}

int64_t cache_build_time(int entry)
{
    int64_t time;
    return fgetxattr(entry, BUILD_TIME_ATTRIBUTE, &time, sizeof time) == sizeof time ? time : 0;
}

int cache_create(const struct build_id *key, const char *part, int original)
{
    OWNED_CACHE_LOCATIONS locations = cache_locations_find();
    const struct cache_location *location = cache_location_for(&locations, original);
    errno = cache_bound() ? cache_location_prepare(location) : ENOSPC;
    if (errno)
        return -1;
    g_autofree char *path = entry_path(location, key, part);
    AS_USER_FOR_SCOPE(location->user);
    return open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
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

static void trim(const struct cache_location *location)
{
    AS_USER_FOR_SCOPE(location->user);
    uint64_t bound = cache_bound(), total = 0;
    const char *directory = location->directory;
    g_autoptr(GDir) listing = bound && directory ? g_dir_open(directory, 0, NULL) : NULL;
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

void cache_trim(void)
{
    OWNED_CACHE_LOCATIONS locations = cache_locations_find();
    trim(&locations.shared);
    trim(&locations.own);
}
