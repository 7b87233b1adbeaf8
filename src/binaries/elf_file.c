// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/elf_file.h"

#include "base/guard.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    SEALS = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW
};

int file_open(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct stat status;
    errno = ENOENT;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    // The flags and the second look guard against a swap since the first.
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))) {
        close(fd);
        return -1;
    }
    return fd;
}

int file_from_bytes(const void *bytes, size_t size)
{
    int fd = memfd_create("unspool", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 &&
        (write(fd, bytes, size) != (ssize_t)size || fcntl(fd, F_ADD_SEALS, SEALS) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

bool file_is_sealed(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    return seals > 0 && (seals & SEALS) == SEALS;
}

char *file_path(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    return g_file_read_link(link, NULL);
}

bool file_may_be_unmounted(int fd)
{
    static const char *const always_mounted[] = {"/", "/tmp", "."};
    struct statx file, place;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &file) != 0 || !(file.stx_mask & STATX_MNT_ID))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(always_mounted); i++)
        if (statx(AT_FDCWD, always_mounted[i], 0, STATX_MNT_ID, &place) == 0 &&
            place.stx_mnt_id == file.stx_mnt_id)
            return false;
    return true;
}

off_t file_size(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : -1;
}

bool file_copy(int from, off_t *offset, int to)
{
    // This shares blocks where the file system can, but does not cross from one to another.
    while (copy_file_range(from, offset, to, NULL, 1 << 30, 0) > 0)
        continue;
    char buffer[64 << 10];
    ssize_t size;
    while ((size = pread(from, buffer, sizeof buffer, *offset)) > 0 &&
           (size = write(to, buffer, size)) > 0)
        *offset += size;
    return size == 0;
}

struct build_id digest_of(const void *bytes, size_t size)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(hash, bytes, (gssize)size);
    struct build_id digest = {.size = BUILD_ID_MAX};
    g_checksum_get_digest(hash, digest.bytes, &(gsize){BUILD_ID_MAX});
    return digest;
}

struct build_id file_stamp(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    uint64_t facts[] = {status.st_ino, status.st_size, status.st_mtim.tv_sec,
                        status.st_mtim.tv_nsec};
    return digest_of(facts, sizeof facts);
}

bool file_has_stamp(int fd, const struct build_id *stamp)
{
    struct build_id now = file_stamp(fd);
    return build_id_equal(&now, stamp);
}

uint32_t file_short_stamp(int fd)
{
    struct build_id stamp = file_stamp(fd);
    struct cursor bytes = cursor_over(stamp.bytes, stamp.size);
    uint32_t short_stamp = cursor_u32(&bytes);
    return MAX(short_stamp, SHORT_STAMP_LOST + 1);
}

struct build_id file_build_id(int fd)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    return elf_build_id(elf);
}

static struct build_id notes_file_build_id(const char *path)
{
    g_autofree char *contents = NULL;
    size_t size = 0;
    g_file_get_contents(path, &contents, &size, NULL);
    for (struct cursor notes = cursor_over(contents, size); cursor_left(&notes);) {
        Elf64_Nhdr note;
        cursor_copy(&notes, &note, sizeof note);
        struct cursor name = cursor_split(&notes, (note.n_namesz + UINT64_C(3)) / 4 * 4);
        const uint8_t *id = cursor_take(&notes, (note.n_descsz + UINT64_C(3)) / 4 * 4);
        if (id && note.n_type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), "GNU") == 0)
            return build_id_from(id, note.n_descsz);
    }
    return (struct build_id){0};
}

struct build_id running_kernel_build_id(void)
{
    return notes_file_build_id("/sys/kernel/notes");
}

struct build_id running_module_build_id(const char *module)
{
    g_autofree char *path = g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", module);
    return notes_file_build_id(path);
}

int file_if_build_id(int fd, const struct build_id *id)
{
    struct build_id found = file_build_id(fd);
    if (fd < 0 || (id->size && build_id_equal(&found, id)))
        return fd;
    close(fd);
    return -1;
}

Elf *elf_from_fd(int fd)
{
    g_autoptr(Elf) elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)
        return NULL;
    return g_steal_pointer(&elf);
}

Elf *elf_peek(int fd)
{
    g_autoptr(Elf) elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    return elf_kind(elf) == ELF_K_ELF ? g_steal_pointer(&elf) : NULL;
}

struct build_id elf_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return build_id_from(bytes, MAX(size, 0));
}

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    return elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) ?: "" : "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            g_str_equal(elf_section_name(elf, &header), name))
            return section;
    return NULL;
}

struct cursor elf_section_bytes(Elf_Scn *section)
{
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}
