// SPDX-License-Identifier: GPL-3.0-or-later
// One mapped file: what is known of it, and whether it was found.
#include "binaries/binary.h"

#include "base/clock.h"
#include "base/idmap.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/linkage.h"
#include "binaries/search.h"
#include "binaries/variant.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

char *binary_name_for(const struct file_identity *identity)
{
    if (g_str_equal(identity->path, "[vdso]"))
        return g_strdup(identity->is_32_bit_address ? "vdso32" : "vdso");
    if (identity->build_id.size) { // the common case, for which printf is too slow
        const uint64_t words[] = {
            identity->variant,
            identity->has_late_id ? hash_pair(identity->inode, identity->generation) : 0};
        struct build_id build = {.size = sizeof words};
        memcpy(build.bytes, words, sizeof words);
        return g_strconcat(build_id_format(&identity->build_id).text, "-",
                           build_id_format(&build).text, " ", identity->path, NULL);
    }
    return g_strdup_printf("%x:%x:%" PRIx64 ":%" PRIx64 " %s", identity->major, identity->minor,
                           identity->inode, identity->generation, identity->path);
}

struct binary *binary_new(struct binaries *binaries, const struct file_identity *identity)
{
    struct binary *binary = g_new(struct binary, 1);
    *binary = (struct binary){.set = binaries,
                              .name = binary_name_for(identity),
                              .path = g_strdup(identity->path),
                              .is_memfd = g_str_has_prefix(identity->path, "/memfd:"),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .recorded = *identity,
                              .build_id = identity->build_id,
                              .variant = identity->variant,
                              .vdso_image = -1};
    binary->recorded.path = binary->path;
    // perf lists only the vDSO of its own word size.
    if (binary_is_vdso(binary) && identity->is_32_bit_address)
        binary->build_id = (struct build_id){0};
    return binary;
}

void binary_free(struct binary *binary)
{
    fd_cleanup(&binary->vdso_image);
    g_clear_pointer(&binary->linkage, linkage_free);
    g_free(binary->problem);
    g_free(binary->name);
    g_free(binary->path);
    g_free(binary);
}

bool binary_claim(struct binary *binary)
{
    if (binary->is_claimed)
        return false;
    binary->is_claimed = binary->is_being_kept = true;
    return true;
}

void binary_release(struct binary *binary)
{
    binary->is_being_kept = false;
}

uint32_t binary_index(const struct binary *binary)
{
    return binary->index;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

bool binary_has_path(const struct binary *binary, const char *path)
{
    size_t length = strlen(binary->path);
    return g_str_has_prefix(path, binary->path) &&
           (!path[length] || g_str_equal(path + length, DELETED_MARK));
}

bool binary_is_memfd(const struct binary *binary)
{
    return binary->is_memfd;
}

uint64_t binary_unstamped_inode(const struct binary *binary)
{
    return binary->recorded.generation >> SHORT_STAMP_SHIFT == SHORT_STAMP_LOST
               ? binary->recorded.inode
               : 0;
}

static void note_absence(struct binary *binary, const struct obstacle *obstacle)
{
    const char *remedy = binary->set->is_live
                             ? "it was deleted or overwritten before it could be read"
                             : "give --symfs a directory that holds the recorded file";
    binary->state = obstacle->mismatch ? BINARY_CHANGED
                    : obstacle->errnum ? BINARY_UNREADABLE
                                       : BINARY_MISSING;
    if (obstacle->mismatch)
        binary->problem =
            g_strdup_printf("file changed: %s %s; %s", binary->path, obstacle->mismatch, remedy);
    else if (obstacle->errnum)
        binary->problem =
            g_strdup_printf("file unreadable: %s: %s%s", binary->path, g_strerror(obstacle->errnum),
                            obstacle->errnum == EMFILE ? "; raise 'ulimit -n'" : "");
    else if (!binary->build_id.size)
        binary->problem = g_strdup_printf("file missing: %s; %s", binary->path, remedy);
    else
        binary->problem = g_strdup_printf("file missing: %s, with build id %s; %s", binary->path,
                                          build_id_format(&binary->build_id).text, remedy);
}

void binary_note_loss(struct binary *binary, int errnum)
{
    LOCK_FOR_SCOPE(&binary->lock);
    if (binary->state == BINARY_FOUND && !binary->problem)
        note_absence(binary,
                     &(struct obstacle){errnum ? NULL : "is no longer the file that ran", errnum});
}

static void learn_identity(struct binary *binary, int fd)
{
    const struct binaries *set = binary->set;
    binary->has_recorded_key = binary->build_id.size || binary->stamp.size;
    if (binary->has_recorded_key)
        return;
    if ((set->symfs || !binary->recorded.inode) && !binary_is_vdso(binary))
        binary->problem = g_strdup_printf("the recording has no build id for %s, so it could not "
                                          "be checked that this is the file that ran",
                                          binary->path);
    binary->build_id = file_build_id(fd);
    if (!binary->build_id.size && set->is_live)
        binary->stamp = file_stamp(fd);
    if (binary->build_id.size && set->is_live && !binary_is_vdso(binary)) {
        binary->variant = file_variant(fd);
        binary->fitting_stamps[0] = file_stamp(fd);
    }
}

// No descriptor is kept between calls, since a recording may hit thousands of files.
int binary_open(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    if (binary->was_sought && binary->state != BINARY_FOUND)
        return -1;
    struct obstacle obstacle = {0};
    int fd = binary_search(binary, &obstacle);
    if (!binary->was_sought && fd >= 0)
        learn_identity(binary, fd);
    else if (!binary->was_sought)
        note_absence(binary, &obstacle);
    binary->was_sought = true;
    g_free(obstacle.mismatch);
    return fd;
}

enum binary_state binary_state(struct binary *binary)
{
    {
        LOCK_FOR_SCOPE(&binary->lock);
        if (binary->was_sought)
            return binary->state;
    }
    int fd = binary_open(binary);
    fd_cleanup(&fd);
    return binary_state(binary);
}

const char *binary_problem(struct binary *binary)
{
    binary_state(binary);
    LOCK_FOR_SCOPE(&binary->lock);
    return binary->problem;
}

struct build_id binary_build_id(struct binary *binary)
{
    binary_state(binary);
    return binary->build_id;
}

struct build_id binary_key(struct binary *binary)
{
    return binary_build_id(binary).size ? binary->build_id : binary->stamp;
}

bool binary_has_recorded_key(struct binary *binary)
{
    return binary_state(binary) == BINARY_FOUND && binary->has_recorded_key;
}

Elf *binary_open_elf(struct binary *binary)
{
    OWNED_FD fd = binary_open(binary);
    return elf_from_fd(fd);
}

int64_t binary_build_time(struct binary *binary, int64_t latest)
{
    if (binary->set->symfs || binary_state(binary) != BINARY_FOUND)
        return 0;
    LOCK_FOR_SCOPE(&binary->lock);
    OWNED_FD original = binary_search_path(binary, NULL);
    struct stat status;
    if (fstat(original, &status) == 0 && nanoseconds_of(status.st_mtim) <= latest)
        return nanoseconds_of(status.st_mtim);
    OWNED_FD copy = binary_search_own_cache(binary);
    int64_t noted = cache_build_time(copy);
    return noted <= latest ? noted : 0;
}
