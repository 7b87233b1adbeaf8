// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/search.h"

#include "base/same_file.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/memory_image.h"
#include "binaries/variant.h"
#include "binaries/vdso.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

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

static bool fits_variant(struct binary *binary, int fd)
{
    if (binary->variant == VARIANT_UNKNOWN)
        return true;
    struct build_id stamp = file_stamp(fd), *known = binary->fitting_stamps;
    if (build_id_equal(&stamp, &known[0]) || build_id_equal(&stamp, &known[1]))
        return true;
    bool fits = file_fits_variant(fd, binary->variant, binary->set->symfs);
    if (fits)
        known[known[0].size != 0] = stamp;
    return fits;
}

// perf notes no variant.
static bool may_be_later_twin(const struct binary *binary, int fd)
{
    struct stat status;
    return binary->recorded.perf_ended_at && binary->set->is_same_release && !binary->set->symfs &&
           fstat(fd, &status) == 0 &&
           nanoseconds_of(status.st_mtim) > binary->recorded.perf_ended_at &&
           file_may_have_twin(fd);
}

// NULL if this is the recorded file, as far as can be known.
static char *describe_mismatch(struct binary *binary, int fd)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    if (!elf)
        return g_strdup("is not an ELF file");
    struct build_id found = elf_build_id(elf);
    if (binary->build_id.size && !build_id_equal(&found, &binary->build_id))
        return g_strdup_printf("has build id %s, but %s was recorded",
                               found.size ? build_id_format(&found).text : "none",
                               build_id_format(&binary->build_id).text);
    if (binary->variant == VARIANT_LOST)
        return g_strdup("was changed before the recorder could look at it");
    if (binary->build_id.size && may_be_later_twin(binary, fd))
        return g_strdup(
            "was written after the recording, and its build id does not cover its names");
    if (binary->build_id.size)
        return fits_variant(binary, fd)
                   ? NULL
                   : g_strdup("has the recorded build id, but is another build");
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
static int check(struct binary *binary, int fd, char **mismatch)
{
    g_autofree char *difference = fd < 0 ? NULL : describe_mismatch(binary, fd);
    if (!difference)
        return fd;
    if (mismatch && !*mismatch)
        *mismatch = g_steal_pointer(&difference);
    close(fd);
    return -1;
}

static int search_descriptors(struct binary *binary)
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

bool binary_is_still(struct binary *binary, int fd)
{
    // A copy of ours has a stamp of its own.
    g_autofree char *difference = file_is_sealed(fd) ? NULL : describe_mismatch(binary, fd);
    return !difference;
}

int binary_search_process(struct binary *binary)
{
    const struct file_identity *recorded = &binary->recorded;
    int fd = check(binary, file_open("/proc/%d/root%s", recorded->pid, binary->path), NULL);
    g_autofree char *link = proc_mapping_link(recorded->pid, recorded->start, recorded->end);
    if (fd < 0)
        fd = check(binary, file_open("%s", link), NULL);
    if (fd < 0)
        fd = check(binary, file_open("/proc/%d/exe", recorded->pid), NULL);
    return fd < 0 && g_str_has_suffix(binary->path, DELETED_MARK) ? search_descriptors(binary) : fd;
}

int binary_search_path(struct binary *binary, struct obstacle *obstacle)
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

// A file that was stripped since keeps its build id, so only a larger copy says more than `rival`.
static int search_copies(struct binary *binary, bool is_ours_only, int rival)
{
    const struct build_id *key = binary->build_id.size ? &binary->build_id : &binary->stamp;
    g_autofree char *own_part = variant_part(binary->variant);
    const char *const parts[] = {own_part, "elf"};
    for (size_t i = !binary->variant; i < G_N_ELEMENTS(parts); i++) {
        OWNED_FD fd = is_ours_only ? cache_open_own(key, parts[i])
                                   : cache_open(binary->set->symfs, key, parts[i]);
        // What --symfs holds by path is unchecked if there is no build id.
        if (!binary->build_id.size)
            return fd_steal(&fd);
        if (file_size(fd) > file_size(rival) && (fd = check(binary, fd, NULL)) >= 0)
            return fd_steal(&fd);
    }
    return -1;
}

int binary_search_own_cache(struct binary *binary)
{
    return search_copies(binary, true, -1);
}

static bool is_linked_by_perf(const struct binary *binary, const struct stat *status)
{
    OWNED_FD fd = status->st_nlink > 1 ? cache_open_perfs(&binary->build_id, "elf") : -1;
    struct stat entry;
    return fstat(fd, &entry) == 0 && is_same_file(&entry, status);
}

// perf reads build ids when it stops, from whatever then lies at each path. This tells whether that
// file took the place of the one that ran: by the file if it is still there, else by the recording.
static bool is_listed_wrongly(const struct binary *binary)
{
    // perf may have gone on for long after its last sample.
    const int64_t hour = INT64_C(3600) * 1000000000;
    const struct file_identity *recorded = &binary->recorded;
    const struct binaries *set = binary->set;
    if (!recorded->has_late_id)
        return false;
    OWNED_FD fd = set->is_same_release && !set->symfs
                      ? file_if_build_id(file_open("%s", binary->path), &binary->build_id)
                      : -1;
    bool is_same_inode = is_recorded_inode(recorded, fd);
    struct stat status;
    if (recorded->mapped_at && fstat(fd, &status) == 0 &&
        status.st_dev == makedev(recorded->major, recorded->minor)) {
        // perf's cache has a link to the file, and making that has changed the inode's time.
        // Newer versions make it after their last write to the recording.
        int64_t changed_at = nanoseconds_of(is_same_inode ? status.st_mtim : status.st_ctim);
        if (changed_at <= recorded->perf_ended_at ||
            (!is_same_inode && is_linked_by_perf(binary, &status)))
            return changed_at > recorded->mapped_at - (is_same_inode ? 0 : hour);
    }
    return !is_same_inode && set->has_successor &&
           set->has_successor(set->successor_context, recorded);
}

static int search_memory(struct binary *binary)
{
    struct early_copies *copies = binary->set->early_copies;
    int fd = early_copies_open(copies, binary->name);
    GBytes *image = fd < 0 ? memory_image_read(&binary->recorded, EARLY_COPY_MAX) : NULL;
    if (!image)
        return fd;
    early_copies_put(copies, binary->name, (struct early_copy){.bytes = image});
    return early_copies_open(copies, binary->name);
}

static int search_while_running(struct binary *binary)
{
    struct early_copies *copies = binary->set->early_copies;
    int fd = -1;
    if (early_copies_spare_original(copies, binary->name) &&
        (fd = early_copies_open(copies, binary->name)) < 0)
        fd = search_copies(binary, false, -1);
    return fd >= 0 ? fd : binary_search_process(binary);
}

int binary_search_locally(struct binary *binary, struct obstacle *obstacle)
{
    const struct binaries *set = binary->set;
    if (binary_is_vdso(binary))
        return binary->vdso_image < 0 ? vdso_search(binary)
                                      : fcntl(binary->vdso_image, F_DUPFD_CLOEXEC, 0);
    if (is_listed_wrongly(binary)) {
        binary->variant = VARIANT_LOST; // for the note, if the recording is converted
        if (obstacle)
            obstacle->mismatch =
                g_strdup("was replaced while perf was recording, so perf took its build "
                         "id from the wrong file, which --buildid-mmap prevents");
        return -1;
    }
    int fd = set->is_live ? search_while_running(binary) : -1;
    if (fd >= 0)
        return fd;

    fd = binary_search_path(binary, obstacle);
    if (fd < 0 && set->is_live)
        fd = search_memory(binary);
    int kept = search_copies(binary, false, fd);
    if (kept < 0)
        return fd;
    fd_cleanup(&fd);
    return kept;
}

int binary_search(struct binary *binary, struct obstacle *obstacle)
{
    int fd = binary_search_locally(binary, obstacle);
    if (fd >= 0 || binary_is_vdso(binary) || is_listed_wrongly(binary))
        return fd;
    fd = downloader_fetch(binary->set->downloader, DOWNLOAD_EXECUTABLE, &binary->build_id,
                          binary->path);
    return check(binary, fd, NULL);
}
