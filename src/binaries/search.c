// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/search.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/memory_image.h"
#include "binaries/vdso.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

// Devices are not compared: overlayfs and btrfs show stat() another one than they show perf, and
// overlayfs also changes the high bits of an inode.
static bool is_recorded_inode(const struct file_identity *recorded, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)recorded->inode)
        return false;
    long generation = 0; // tells a rebuilt file from the one whose inode it took over
    return !(uint32_t)recorded->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
           (uint32_t)generation == (uint32_t)recorded->generation;
}

// NULL if this is the recorded file, as far as can be known.
static char *describe_mismatch(const struct binary *binary, int fd)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    if (!elf)
        return g_strdup("is not an ELF file");
    struct build_id found = elf_build_id(elf);
    if (binary->build_id.size && !build_id_equal(&found, &binary->build_id))
        return g_strdup_printf("has build id %s, but %s was recorded",
                               found.size ? build_id_format(&found).text : "none",
                               build_id_format(&binary->build_id).text);
    if (binary->build_id.size)
        return NULL;
    if (binary->stamp.size && found.size)
        return g_strdup("has a build id, but the recorded file had none");
    uint32_t short_stamp = binary->recorded.generation >> SHORT_STAMP_SHIFT;
    if (short_stamp == SHORT_STAMP_LOST)
        return g_strdup("was changed before the recorder could look at it");
    if (binary->set->symfs)
        return NULL; // a copy has an inode and a time of its own
    if (binary->stamp.size ? !file_has_stamp(fd, &binary->stamp)
                           : short_stamp && short_stamp != file_short_stamp(fd))
        return g_strdup("has another inode, size or time than was recorded");
    return binary->stamp.size || !binary->recorded.inode || is_recorded_inode(&binary->recorded, fd)
               ? NULL
               : g_strdup("has another inode than was recorded");
}

// Passes `fd` on if it is the right file. Otherwise closes it, and says why if `mismatch` is set.
static int check(const struct binary *binary, int fd, char **mismatch)
{
    g_autofree char *difference = fd < 0 ? NULL : describe_mismatch(binary, fd);
    if (!difference)
        return fd;
    if (mismatch && !*mismatch)
        *mismatch = g_steal_pointer(&difference);
    close(fd);
    return -1;
}

static int search_descriptors(const struct binary *binary)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", binary->recorded.pid);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    int fd = -1;
    for (const char *name; fd < 0 && listing && (name = g_dir_read_name(listing));) {
        g_autofree char *link = g_build_filename(directory, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (g_strcmp0(target, binary->path) == 0)
            fd = check(binary, file_open("%s", link), NULL);
    }
    return fd;
}

bool binary_is_still(const struct binary *binary, int fd)
{
    // A copy of ours has a stamp of its own.
    g_autofree char *difference = file_is_sealed(fd) ? NULL : describe_mismatch(binary, fd);
    return !difference;
}

int binary_search_process(const struct binary *binary)
{
    const struct file_identity *recorded = &binary->recorded;
    int fd = check(binary, file_open("/proc/%d/root%s", recorded->pid, binary->path), NULL);
    if (fd < 0) // for root only
        fd = check(binary,
                   file_open("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, recorded->pid,
                             recorded->start, recorded->end),
                   NULL);
    if (fd < 0)
        fd = check(binary, file_open("/proc/%d/exe", recorded->pid), NULL);
    return fd < 0 && g_str_has_suffix(binary->path, DELETED_MARK) ? search_descriptors(binary) : fd;
}

int binary_search_path(const struct binary *binary, struct obstacle *obstacle)
{
    const char *root = binary->recorded.is_given ? "" : binary->set->symfs ?: "";
    if (binary->path[0] != '/' && !binary->recorded.is_given)
        return -1;
    // What has taken a deleted file's place may be the same build.
    int length = strlen(binary->path);
    if (g_str_has_suffix(binary->path, DELETED_MARK) && binary->build_id.size)
        length -= strlen(DELETED_MARK);
    int fd = file_open("%s%.*s", root, length, binary->path);
    if (fd < 0 && obstacle && errno != ENOENT && errno != ENOTDIR)
        obstacle->errnum = errno;
    // The user may name a compressed kernel, which is no mistake but has no symbols.
    bool is_comparable = !binary->recorded.is_given || file_build_id(fd).size;
    return check(binary, fd, is_comparable && obstacle ? &obstacle->mismatch : NULL);
}

static int search_cache(const struct binary *binary)
{
    const char *symfs = binary->set->symfs;
    if (!binary->build_id.size)
        return cache_open(symfs, &binary->stamp, "elf");
    return file_if_build_id(cache_open(symfs, &binary->build_id, "elf"), &binary->build_id);
}

static int search_memory(const struct binary *binary)
{
    struct early_copies *copies = binary->set->early_copies;
    int fd = early_copies_open(copies, binary->name);
    GBytes *image = fd < 0 ? memory_image_read(&binary->recorded, EARLY_COPY_MAX) : NULL;
    if (!image)
        return fd;
    early_copies_put(copies, binary->name, (struct early_copy){.bytes = image});
    return early_copies_open(copies, binary->name);
}

static int search_while_running(const struct binary *binary)
{
    struct early_copies *copies = binary->set->early_copies;
    int fd = -1;
    if (early_copies_spare_original(copies, binary->name) &&
        (fd = early_copies_open(copies, binary->name)) < 0)
        fd = search_cache(binary);
    return fd >= 0 ? fd : binary_search_process(binary);
}

int binary_search_locally(struct binary *binary, struct obstacle *obstacle)
{
    const struct binaries *set = binary->set;
    if (binary_is_vdso(binary))
        return binary->vdso_image < 0 ? vdso_search(binary)
                                      : fcntl(binary->vdso_image, F_DUPFD_CLOEXEC, 0);
    int fd = set->is_live ? search_while_running(binary) : -1;
    if (fd >= 0)
        return fd;

    fd = binary_search_path(binary, obstacle);
    if (fd < 0 && set->is_live)
        fd = search_memory(binary);
    int kept = search_cache(binary);
    // A file that was stripped since keeps its build id. What --symfs holds by path is unchecked
    // if there is no build id.
    bool prefer_kept = kept >= 0 && (file_size(kept) > file_size(fd) || !binary->build_id.size);
    fd_cleanup(prefer_kept ? &fd : &kept);
    return prefer_kept ? kept : fd;
}

int binary_search(struct binary *binary, struct obstacle *obstacle)
{
    int fd = binary_search_locally(binary, obstacle);
    if (fd >= 0 || binary_is_vdso(binary))
        return fd;
    return downloader_fetch(binary->set->downloader, DOWNLOAD_EXECUTABLE, &binary->build_id,
                            binary->path);
}
