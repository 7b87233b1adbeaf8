// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the separate files that hold a binary's debug information.
#include "binaries/binary.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

static int search_by_build_id(const char *root, const struct build_id *id)
{
    g_autofree char *directory = g_strconcat(root, DEBUG_DIRECTORY, NULL);
    g_autofree char *path = build_id_path(directory, id);
    return id->size ? file_if_build_id(file_open("%s.debug", path), id) : -1;
}

static int if_checksum(int fd, uint32_t checksum)
{
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (file && crc32_z(0, (const Bytef *)g_mapped_file_get_contents(file),
                        g_mapped_file_get_length(file)) == checksum)
        return fd;
    fd_cleanup(&fd);
    return -1;
}

// Tries the places where a debug file may lie beside its binary. The file must have the build id,
// or the checksum if there is none.
static int search_near(const struct binary *binary, const char *root, const char *name,
                       const struct build_id *id, uint32_t checksum)
{
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_DIRECTORY, ""}};
    g_autofree char *directory = g_path_get_dirname(binary->path);
    g_autofree char *own_name = g_path_get_basename(binary->path);
    int fd = -1;
    // A link to the binary's own name cannot mean the binary.
    for (size_t i = g_str_equal(name, own_name); fd < 0 && i < G_N_ELEMENTS(places); i++) {
        fd = file_open("%s%s%s%s/%s", root, places[i][0], directory, places[i][1], name);
        fd = id->size ? file_if_build_id(fd, id) : if_checksum(fd, checksum);
    }
    return fd;
}

static int search_by_link(struct binary *binary, const char *root)
{
    g_autoptr(Elf) elf = binary_open_elf(binary);
    GElf_Word checksum;
    const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    return name ? search_near(binary, root, name, &binary->build_id, checksum) : -1;
}

static int search_process(struct binary *binary)
{
    pthread_mutex_lock(&binary->lock);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", binary->recorded.pid);
    pthread_mutex_unlock(&binary->lock);
    int fd = search_by_build_id(root, &binary->build_id);
    return fd >= 0 ? fd : search_by_link(binary, root);
}

int debug_file_search(struct binary *binary, bool may_download, bool *is_elsewhere)
{
    const struct binaries *set = binary->set;
    const char *root = set->symfs ?: "";
    struct build_id id = binary_build_id(binary), key = binary_key(binary);
    int fd = search_by_build_id(root, &id);
    if (fd >= 0)
        return fd;

    fd = search_by_link(binary, root);
    if (fd < 0 && set->is_live)
        fd = search_process(binary);
    *is_elsewhere = fd >= 0;
    if (fd < 0) {
        fd = cache_open(set->symfs, &key, "debug");
        if (id.size)
            fd = file_if_build_id(fd, &id);
    }
    if (fd < 0 && may_download && !binary_is_vdso(binary))
        fd = downloader_fetch(set->downloader, DOWNLOAD_DEBUG_FILE, &id, binary->path);
    return fd;
}

int binary_open_supplement(struct binary *binary, const char *path, const struct build_id *id)
{
    const struct binaries *set = binary->set;
    const char *root = set->symfs ?: "";
    int fd = search_by_build_id(root, id);
    if (fd < 0)
        fd = path[0] == '/' ? file_if_build_id(file_open("%s%s", root, path), id)
                            : search_near(binary, root, path, id, 0);
    if (fd < 0)
        fd = file_if_build_id(cache_open(set->symfs, id, "debug"), id);
    return fd >= 0 ? fd : downloader_fetch(set->downloader, DOWNLOAD_DEBUG_FILE, id, binary->path);
}
