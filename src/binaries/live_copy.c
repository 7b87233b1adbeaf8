// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/live_copy.h"

#include "binaries/binary.h"
#include "binaries/cache.h"
#include "binaries/debug_file.h"
#include "binaries/debug_sections.h"
#include "binaries/elf_file.h"
#include "binaries/memory_image.h"
#include "binaries/search.h"
#include "binaries/variant.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    PIECE = 256 << 10,
    IN_MEMORY_MAX = 64 << 20,
    SETTLED_COPY_MAX = 4 << 20, // of a file that has lain where it is for some time
    SETTLING_SECONDS = 600,
};

static bool is_running(int32_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    return readlink(link, &(char){0}, 1) > 0;
}

// Unless `mapper` is 0, it gives up when that process ends.
static bool read_range(int fd, char *memory, uint64_t start, uint64_t end, int32_t mapper)
{
    while (start < end) {
        ssize_t size = pread(fd, memory + start, MIN(end - start, PIECE), start);
        start += size;
        if (size <= 0 || (start < end && mapper && !is_running(mapper)))
            return false;
    }
    return true;
}

static bool is_useless_for_unwinding(Elf *elf, const GElf_Shdr *header)
{
    const char *name = elf_section_name(elf, header);
    return !(header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOBITS &&
           strstr(name, "debug_") && !g_str_has_suffix(name, "debug_frame");
}

// The sections that are passed over cost no memory.
static bool read_for_unwinding(int fd, char *memory, uint64_t size)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    uint64_t done = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !is_useless_for_unwinding(elf, &header) ||
            header.sh_offset < done || header.sh_offset > size ||
            header.sh_size > size - header.sh_offset)
            continue;
        if (!read_range(fd, memory, done, header.sh_offset, 0))
            return false;
        done = header.sh_offset + header.sh_size;
    }
    return read_range(fd, memory, done, size, 0);
}

static GBytes *read_whole(int fd, int32_t mapper)
{
    struct build_id before = file_stamp(fd);
    size_t size = MAX(file_size(fd), 0);
    g_autofree char *memory = size <= EARLY_COPY_MAX ? g_malloc(size) : NULL;
    return memory && read_range(fd, memory, 0, size, mapper) && file_has_stamp(fd, &before)
               ? g_bytes_new_take(g_steal_pointer(&memory), size)
               : NULL;
}

// Most files that are mapped are never sampled, so this weighs the chance of a loss against the
// cost.
static bool is_worth_copying(const struct binary *binary, int fd, bool is_at_its_path)
{
    static const char *const system_folders[] = {"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/"};
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > EARLY_COPY_MAX)
        return false;
    if (!is_at_its_path)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(system_folders); i++)
        if (g_str_has_prefix(binary->path, system_folders[i]))
            return false;
    return status.st_size <= SETTLED_COPY_MAX || time(NULL) - status.st_ctime < SETTLING_SECONDS;
}

static struct early_copy copy_early(struct binary *binary)
{
    OWNED_FD fd = binary_search_path(binary, NULL);
    bool is_at_its_path = fd >= 0;
    if (!is_at_its_path)
        fd = binary_search_process(binary);
    bool may_be_unmounted = file_may_be_unmounted(fd);
    // Without a build id, only the original can give the stamp by which a reader will know it.
    struct early_copy copy = {.spares_original = binary->build_id.size && may_be_unmounted};
    bool is_needless = fd >= 0 && !is_worth_copying(binary, fd, is_at_its_path);
    OWNED_FD kept = is_needless && !copy.spares_original ? -1 : binary_search_own_cache(binary);
    if (kept >= 0 && file_size(kept) >= file_size(fd))
        return copy;
    if (is_needless)
        return (struct early_copy){0};
    // An umount may follow as soon as the process has ended.
    g_autoptr(GBytes) bytes = read_whole(fd, may_be_unmounted ? binary->recorded.pid : 0);
    if (bytes && binary_is_still(binary, fd)) {
        copy.bytes = g_steal_pointer(&bytes);
        return copy;
    }
    GBytes *image = memory_image_read(&binary->recorded, EARLY_COPY_MAX);
    return (struct early_copy){image, .failed_in_pid = image ? 0 : binary->recorded.pid};
}

bool binaries_catch(struct binaries *binaries, const struct file_identity *identity)
{
    OWNED(binary) *binary = binary_new(binaries, identity);
    if (early_copies_know(binaries->early_copies, binary->name, identity->pid))
        return false;
    early_copies_put(binaries->early_copies, binary->name, copy_early(binary));
    return true;
}

static bool is_still(struct binary *binary, int fd)
{
    LOCK_FOR_SCOPE(&binary->lock);
    return binary_is_still(binary, fd);
}

static struct error *store_in_cache(struct binary *binary, int fd)
{
    struct build_id key = binary_key(binary);
    OWNED(output) *output = NULL;
    OWNED_FD first = cache_open_own(&key, "elf");
    // Hashing a large file takes long, and this check remembers its result.
    bool is_first = binary->variant && file_size(first) == file_size(fd) && is_still(binary, first);
    g_autofree char *part = variant_choose_part(fd, is_first ? -1 : first);
    TRY(cache_begin_copy(&key, part, fd, &output));
    if (is_first) {
        // The cache has renewed the copy's time, and with that its stamp.
        LOCK_FOR_SCOPE(&binary->lock);
        binary->fitting_stamps[1] = file_stamp(first);
    }
    if (output && !is_still(binary, fd))
        return error_new("it changed while it was being copied");
    TRY(output ? output_commit(output) : NULL);
    cache_note_build_time(&key, part, fd, binary_build_time(binary, INT64_MAX));
    return NULL;
}

int binary_open_kept(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    return binary_search_own_cache(binary);
}

struct error *binary_keep(struct binary *binary)
{
    OWNED_FD fd = binary_open(binary);
    struct build_id key = binary_key(binary);
    if (fd < 0)
        return error_new("it was deleted or overwritten too soon");
    TRY(store_in_cache(binary, fd));
    bool is_elsewhere = false;
    OWNED_FD debug_fd = debug_file_search(binary, false, &is_elsewhere);
    return is_elsewhere ? cache_store(&key, "debug", debug_fd) : NULL;
}

static struct loaded_elf load_into_memory(int fd)
{
    struct build_id before = file_stamp(fd);
    size_t size = MAX(file_size(fd), 0);
    char *memory = g_try_malloc0(size);
    bool is_whole = memory && read_for_unwinding(fd, memory, size) && file_has_stamp(fd, &before);
    return (struct loaded_elf){is_whole ? elf_memory(memory, size) : NULL, memory};
}

// Then the samples need not wait until all of it has been written to the cache.
static bool is_mostly_debug_information(int fd)
{
    g_autoptr(Elf) elf = file_size(fd) > IN_MEMORY_MAX ? elf_peek(fd) : NULL;
    uint64_t loaded = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        loaded += segment.p_type == PT_LOAD ? segment.p_filesz : 0;
    return elf && loaded <= IN_MEMORY_MAX && elf_find_debug_section(elf, "info");
}

static struct loaded_elf load_copy(struct binary *binary, int fd)
{
    if (!is_mostly_debug_information(fd))
        error_free(store_in_cache(binary, fd)); // binary_keep() will tell
    OWNED_FD kept = binary_open_kept(binary);
    if (kept >= 0 && file_size(kept) >= file_size(fd))
        return (struct loaded_elf){elf_from_fd(kept), NULL};
    struct loaded_elf loaded = load_into_memory(fd);
    if (!is_still(binary, fd))
        loaded_elf_clear(&loaded);
    return loaded;
}

struct loaded_elf binary_load(struct binary *binary)
{
    if (!binary->set->is_live || binary_is_vdso(binary))
        return (struct loaded_elf){binary_open_elf(binary), NULL};
    // If the original changes as it is read, the second search may find an early copy.
    int errnum = 0;
    for (int attempt = 0; attempt < 2; attempt++) {
        errno = 0;
        OWNED_FD fd = binary_open(binary);
        struct loaded_elf loaded = fd < 0 ? (struct loaded_elf){0} : load_copy(binary, fd);
        if (loaded.elf)
            return loaded;
        errnum = errno == EMFILE || errno == ENFILE || errno == ENOMEM ? errno : 0;
        loaded_elf_clear(&loaded);
    }
    binary_note_loss(binary, errnum);
    return (struct loaded_elf){0};
}

struct loaded_elf binary_load_debug_file(struct binary *binary)
{
    OWNED_FD fd = binary_open_debug(binary, false);
    if (!binary->set->is_live)
        return (struct loaded_elf){elf_from_fd(fd), NULL};
    struct loaded_elf loaded = load_into_memory(fd);
    struct build_id found = elf_build_id(loaded.elf);
    if (!build_id_equal(&found, &binary->build_id))
        loaded_elf_clear(&loaded);
    return loaded;
}

void loaded_elf_clear(struct loaded_elf *loaded)
{
    elf_end(loaded->elf);
    g_free(loaded->memory);
    *loaded = (struct loaded_elf){0};
}
