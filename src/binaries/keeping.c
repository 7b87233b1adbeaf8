// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/keeping.h"

#include "binaries/binary.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/memory_image.h"

#include <sys/stat.h>

enum {
    PROMPT_COPY_MAX = 64 << 20, // writing a larger one to the cache would keep the samples waiting
    SETTLED_COPY_MAX = 4 << 20, // of a file that has lain where it is for some time
    SETTLING_SECONDS = 600,
};

static bool read_range(int fd, char *memory, uint64_t start, uint64_t end)
{
    for (ssize_t size; start < end; start += size)
        if ((size = pread(fd, memory + start, end - start, start)) <= 0)
            return false;
    return true;
}

static bool is_useless_for_unwinding(Elf *elf, const GElf_Shdr *header)
{
    const char *name = elf_section_name(elf, header);
    return !(header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOBITS &&
           strstr(name, "debug_") && !g_str_has_suffix(name, "debug_frame");
}

// NULL if the file changes meanwhile. The sections that are passed over cost no memory.
static char *read_into_memory(int fd, bool is_for_unwinding, size_t *size)
{
    struct build_id before = file_stamp(fd);
    *size = MAX(file_size(fd), 0);
    g_autofree char *memory = g_try_malloc0(*size);
    g_autoptr(Elf) elf = is_for_unwinding ? elf_peek(fd) : NULL;
    uint64_t done = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; memory && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !is_useless_for_unwinding(elf, &header) ||
            header.sh_offset < done || header.sh_offset > *size ||
            header.sh_size > *size - header.sh_offset)
            continue;
        if (!read_range(fd, memory, done, header.sh_offset))
            return NULL;
        done = header.sh_offset + header.sh_size;
    }
    if (!memory || !read_range(fd, memory, done, *size))
        return NULL;
    struct build_id after = file_stamp(fd);
    return build_id_equal(&before, &after) ? g_steal_pointer(&memory) : NULL;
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

static struct early_copy copy_early(const struct binary *binary)
{
    OWNED_FD fd = binary_search_path(binary, NULL);
    bool is_at_its_path = fd >= 0;
    if (!is_at_its_path)
        fd = binary_search_process(binary);
    // Without a build id, only the original can give the stamp by which a reader will know it.
    struct early_copy copy = {.spares_original =
                                  binary->build_id.size && file_may_be_unmounted(fd)};
    OWNED_FD kept = cache_open_own(&binary->build_id, "elf");
    if (kept >= 0 && file_size(kept) >= file_size(fd))
        return copy;
    if (fd >= 0 && !is_worth_copying(binary, fd, is_at_its_path))
        return (struct early_copy){0};
    size_t size;
    g_autofree char *memory = fd < 0 ? NULL : read_into_memory(fd, false, &size);
    if (memory && binary_is_still(binary, fd)) {
        copy.bytes = g_bytes_new_take(g_steal_pointer(&memory), size);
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
    TRY(cache_begin_copy(&key, "elf", fd, &output));
    if (output && !is_still(binary, fd))
        return error_new("it changed while it was being copied");
    return output ? output_commit(output) : NULL;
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
    size_t size;
    char *memory = read_into_memory(fd, true, &size);
    return (struct loaded_elf){memory ? elf_memory(memory, size) : NULL, memory};
}

static struct loaded_elf load_copy(struct binary *binary, int fd)
{
    if (file_size(fd) <= PROMPT_COPY_MAX)
        error_free(store_in_cache(binary, fd)); // binary_keep() will tell
    struct build_id key = binary_key(binary);
    OWNED_FD kept = cache_open_own(&key, "elf");
    if (binary->build_id.size)
        kept = file_if_build_id(kept, &key);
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
    for (int attempt = 0; attempt < 2; attempt++) {
        OWNED_FD fd = binary_open(binary);
        struct loaded_elf loaded = fd < 0 ? (struct loaded_elf){0} : load_copy(binary, fd);
        if (loaded.elf)
            return loaded;
        loaded_elf_clear(&loaded);
    }
    binary_note_change(binary);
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
