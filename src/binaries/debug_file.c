// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/debug_file.h"

#include "binaries/binary.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/split_package.h"
#include "binaries/variant.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

static int search_by_build_id(const char *root, const struct build_id *id)
{
    g_autofree char *directory = g_strconcat(root, DEBUG_DIRECTORY, NULL);
    g_autofree char *path = build_id_path(directory, id);
    return id->size ? file_if_build_id(file_open("%s.debug", path), id) : -1;
}

static int if_checksum(int opened, uint32_t checksum)
{
    OWNED_FD fd = opened;
    uLong sum = 0;
    Bytef buffer[64 << 10];
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, buffer, sizeof buffer, at)) > 0; at += size)
        sum = crc32(sum, buffer, size);
    return size == 0 && sum == checksum ? fd_steal(&fd) : -1;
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
    OWNED_FD fd = binary_open(binary);
    g_autoptr(Elf) elf = elf_peek(fd);
    GElf_Word checksum;
    const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    return name ? search_near(binary, root, name, &binary->build_id, checksum) : -1;
}

// Where a build id may stand for several sets of names, the link's checksum decides.
static int unless_twin(struct binary *binary, int opened)
{
    if (!file_may_have_twin(opened))
        return opened;
    OWNED_FD fd = binary_open(binary);
    g_autoptr(Elf) elf = elf_peek(fd);
    GElf_Word checksum;
    return elf && dwelf_elf_gnu_debuglink(elf, &checksum) ? if_checksum(opened, checksum) : opened;
}

static char *root_of_process(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    return g_strdup_printf("/proc/%d/root", binary->recorded.pid);
}

static int search_process(struct binary *binary)
{
    g_autofree char *root = root_of_process(binary);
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
    fd = unless_twin(binary, fd);
    *is_elsewhere = fd >= 0;
    if (fd < 0) {
        fd = cache_open(set->symfs, &key, "debug");
        if (id.size)
            fd = unless_twin(binary, file_if_build_id(fd, &id));
    }
    if (fd < 0 && may_download && !binary_is_vdso(binary))
        fd = downloader_fetch(set->downloader, DOWNLOAD_DEBUG_FILE, &id, binary->path);
    return fd;
}

int binary_open_debug(struct binary *binary, bool may_download)
{
    return debug_file_search(binary, may_download, &(bool){false});
}

static int search_supplement(const struct binary *binary, const char *root, const char *path,
                             const struct build_id *id)
{
    int fd = search_by_build_id(root, id);
    if (fd >= 0)
        return fd;
    return path[0] == '/' ? file_if_build_id(file_open("%s%s", root, path), id)
                          : search_near(binary, root, path, id, 0);
}

int binary_open_supplement(struct binary *binary, const char *path, const struct build_id *id)
{
    const struct binaries *set = binary->set;
    int fd = search_supplement(binary, set->symfs ?: "", path, id);
    if (fd < 0 && set->is_live) {
        g_autofree char *root = root_of_process(binary);
        fd = search_supplement(binary, root, path, id);
    }
    if (fd < 0)
        fd = file_if_build_id(cache_open(set->symfs, id, "debug"), id);
    return fd >= 0 ? fd : downloader_fetch(set->downloader, DOWNLOAD_DEBUG_FILE, id, binary->path);
}

// Passes the descriptor on if the file holds the split unit with this id. Otherwise closes it.
static int if_split_unit(const struct binary *binary, int opened, uint64_t wanted)
{
    OWNED_FD fd = opened;
    g_autoptr(Elf) elf = binary->set->is_live ? elf_peek(fd) : elf_from_fd(fd);
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    bool is_found = false;
    uint8_t type;
    uint64_t id;
    for (Dwarf_CU *unit = NULL;
         !is_found && dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;)
        is_found = type == DW_UT_split_compile &&
                   dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
                   id == wanted;
    dwarf_end(dwarf);
    return is_found ? fd_steal(&fd) : -1;
}

static int search_split_file(const struct binary *binary, const char *root,
                             const struct split_file *file)
{
    if (file->name[0] == '/')
        return if_split_unit(binary, file_open("%s%s", root, file->name), file->id);
    g_autofree char *beside = g_path_get_dirname(binary->path);
    g_autofree char *built_in = g_canonicalize_filename(file->compiled_in ?: ".", beside);
    const char *const directories[] = {beside, built_in};
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(directories); i++)
        fd =
            if_split_unit(binary, file_open("%s%s/%s", root, directories[i], file->name), file->id);
    return fd;
}

char *split_file_part(const struct split_file *file)
{
    return g_strdup_printf("dwo-%016" PRIx64, file->id);
}

int binary_open_split_file(struct binary *binary, const struct split_file *file)
{
    const struct binaries *set = binary->set;
    struct build_id key = binary_key(binary);
    g_autofree char *part = split_file_part(file);
    // The kept file comes first, since an id does not cover all that a rebuild can change.
    int fd = if_split_unit(binary, cache_open(set->symfs, &key, part), file->id);
    if (fd < 0 && file->name[0] != '/')
        fd = if_split_unit(binary, file_open("%s/%s", file->named_in, file->name), file->id);
    if (fd < 0 && (set->symfs || set->is_live)) {
        g_autofree char *root = set->symfs ? g_strdup(set->symfs) : root_of_process(binary);
        fd = search_split_file(binary, root, file);
    }
    return fd >= 0 ? fd : search_split_file(binary, "", file);
}

static int if_package_of(int opened, const struct split_file *file)
{
    OWNED_FD fd = opened;
    g_autoptr(Elf) elf = elf_peek(fd);
    return split_package_has_unit(elf, file->id) ? fd_steal(&fd) : -1;
}

// It has the binary's name and ".dwp", and lies beside the binary or beside its debug file.
int binary_open_split_package(struct binary *binary, const struct split_file *file)
{
    const struct binaries *set = binary->set;
    struct build_id key = binary_key(binary);
    g_autofree char *name = g_path_get_basename(binary->path);
    int fd = if_package_of(cache_open(set->symfs, &key, SPLIT_PACKAGE_PART), file);
    if (fd < 0)
        fd = if_package_of(file_open("%s/%s.dwp", file->named_in, name), file);
    if (fd < 0 && (set->symfs || set->is_live)) {
        g_autofree char *root = set->symfs ? g_strdup(set->symfs) : root_of_process(binary);
        fd = if_package_of(file_open("%s%s.dwp", root, binary->path), file);
    }
    return fd >= 0 ? fd : if_package_of(file_open("%s.dwp", binary->path), file);
}
