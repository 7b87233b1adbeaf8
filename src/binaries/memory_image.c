// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/memory_image.h"

#include "base/procfs.h"
#include "binaries/elf_file.h"
#include "binaries/section_table.h"

struct reading {
    int memory;
    proc_maps maps; // of this file only
    Elf64_Ehdr header;
    VEC(Elf64_Phdr) segments;
    VEC(uint8_t) image;
};

// The offsets in the file of what its dynamic segment points to, or 0.
struct dynamic_tables {
    uint64_t symbols, strings, hash, gnu_hash;
    uint64_t strings_size;
};

static void reading_clear(struct reading *reading)
{
    fd_cleanup(&reading->memory);
    proc_maps_clear(&reading->maps);
    vec_free(&reading->segments);
    vec_free(&reading->image);
}

static void find_mappings(const struct file_identity *mapped, proc_maps *found)
{
    CLEANUP(proc_maps_clear) proc_maps all = {0};
    proc_maps_read(mapped->pid, mapped->pid, &all);
    g_autofree char *path = g_strconcat(
        mapped->path, g_str_has_suffix(mapped->path, DELETED_MARK) ? "" : DELETED_MARK, NULL);
    uint64_t inode = 0;
    VEC_FOREACH(map, &all)
        if (mapped->start >= map->start && mapped->start < map->end)
            inode = map->inode;
    if (mapped->inode && inode != mapped->inode)
        return;
    VEC_FOREACH(map, &all) {
        if (map->inode == inode && g_str_equal(map->path, path)) {
            vec_push(found, *map);
            map->path = NULL;
        }
    }
}

static bool read_file(const struct reading *reading, uint64_t offset, void *bytes, uint64_t size)
{
    VEC_FOREACH(map, &reading->maps) {
        uint64_t within = offset - map->offset, length = map->end - map->start;
        if (!map->is_readable || within >= length)
            continue;
        uint64_t part = MIN(size, length - within);
        if (pread(reading->memory, bytes, part, map->start + within) != (ssize_t)part)
            return false;
        bytes = (char *)bytes + part;
        offset += part;
        size -= part;
    }
    return !size;
}

static bool read_headers(struct reading *reading)
{
    Elf64_Ehdr *header = &reading->header;
    if (!read_file(reading, 0, header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    vec_extend_to(&reading->segments, header->e_phnum);
    return header->e_phnum && read_file(reading, header->e_phoff, reading->segments.items,
                                        header->e_phnum * sizeof(Elf64_Phdr));
}

static bool is_constant(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W);
}

static bool read_segments(struct reading *reading, size_t limit)
{
    VEC_FOREACH(segment, &reading->segments) {
        if (!is_constant(segment) && segment->p_type != PT_DYNAMIC)
            continue;
        if (segment->p_offset > limit || segment->p_filesz > limit - segment->p_offset)
            return false;
        vec_extend_to(&reading->image, MAX(segment->p_offset + segment->p_filesz, 1));
        if (!read_file(reading, segment->p_offset, reading->image.items + segment->p_offset,
                       segment->p_filesz))
            return false;
    }
    return reading->image.count >= sizeof reading->header &&
           memcmp(reading->image.items, &reading->header, sizeof reading->header) == 0;
}

// Some loaders turn the addresses in a dynamic segment into those of run time, and some do not.
static uint64_t offset_of_address(const struct reading *reading, uint64_t address)
{
    VEC_FOREACH(map, &reading->maps)
        if (address >= map->start && address < map->end)
            return address - map->start + map->offset;
    VEC_FOREACH(segment, &reading->segments)
        if (is_constant(segment) && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    return 0;
}

static struct cursor image_from(const struct reading *reading, uint64_t offset)
{
    struct cursor bytes = cursor_over(reading->image.items, reading->image.count);
    cursor_take(&bytes, offset);
    return bytes;
}

// Leaves only the tags, since the values tell where the process has its memory.
static void take_dynamic_segment(struct reading *reading, const Elf64_Phdr *segment,
                                 struct dynamic_tables *tables)
{
    struct cursor entries =
        cursor_slice(image_from(reading, 0), segment->p_offset, segment->p_filesz);
    while (cursor_left(&entries) >= sizeof(Elf64_Dyn)) {
        uint64_t tag = cursor_u64(&entries);
        void *field = (void *)entries.at;
        uint64_t value = cursor_u64(&entries), offset = offset_of_address(reading, value);
        memset(field, 0, sizeof value);
        if (tag == DT_SYMTAB)
            tables->symbols = offset;
        else if (tag == DT_STRTAB)
            tables->strings = offset;
        else if (tag == DT_STRSZ)
            tables->strings_size = value;
        else if (tag == DT_HASH)
            tables->hash = offset;
        else if (tag == DT_GNU_HASH)
            tables->gnu_hash = offset;
    }
}

// Only a hash table tells. In the GNU form, the last symbol ends the chain that starts last.
static uint32_t count_symbols(const struct reading *reading, const struct dynamic_tables *tables)
{
    struct cursor hash = image_from(reading, tables->hash ?: tables->gnu_hash ?: UINT64_MAX);
    uint32_t bucket_count = cursor_u32(&hash), first = cursor_u32(&hash), last = 0;
    if (tables->hash)
        return first; // in this form, the number of chain links
    uint32_t filter_words = cursor_u32(&hash);
    cursor_take(&hash, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    for (uint32_t i = 0; i < bucket_count && !hash.failed; i++) {
        uint32_t start = cursor_u32(&hash);
        last = MAX(last, start);
    }
    if (last < first)
        return 0;
    cursor_take_array(&hash, last - first, sizeof(uint32_t));
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return hash.failed ? 0 : last + 1;
}

// The file's own section headers were never mapped. One section stands for all of its code.
static void add_sections(struct reading *reading, const struct dynamic_tables *tables,
                         struct section_table *sections)
{
    uint32_t count = tables->symbols ? count_symbols(reading, tables) : 0;
    struct cursor symbols =
        cursor_slice(image_from(reading, 0), tables->symbols, count * sizeof(Elf64_Sym));
    Elf64_Shdr code = {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR};
    VEC_FOREACH(segment, &reading->segments) {
        if (is_constant(segment) && (segment->p_flags & PF_X)) {
            code.sh_addr = code.sh_size ? code.sh_addr : segment->p_vaddr;
            code.sh_size = segment->p_vaddr + segment->p_filesz - code.sh_addr;
        }
    }
    uint16_t code_index = section_table_add(sections, ".text", code);
    uint16_t strings_index = section_table_add(sections, ".dynstr",
                                               (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                            .sh_offset = tables->strings,
                                                            .sh_size = tables->strings_size});
    section_table_add(sections, ".dynsym",
                      (Elf64_Shdr){.sh_type = SHT_DYNSYM,
                                   .sh_offset = tables->symbols,
                                   .sh_size = cursor_left(&symbols),
                                   .sh_link = strings_index,
                                   .sh_entsize = sizeof(Elf64_Sym)});
    while (cursor_left(&symbols)) {
        void *place = (void *)symbols.at;
        Elf64_Sym symbol;
        cursor_copy(&symbols, &symbol, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
            symbol.st_shndx = code_index;
        memcpy(place, &symbol, sizeof symbol);
    }
    // With any sections at all, libdw looks for the build id only in those.
    VEC_FOREACH(segment, &reading->segments)
        if (segment->p_type == PT_NOTE)
            section_table_add(sections, ".note",
                              (Elf64_Shdr){.sh_type = SHT_NOTE,
                                           .sh_offset = segment->p_offset,
                                           .sh_size = segment->p_filesz,
                                           .sh_addralign = segment->p_align});
}

// Another library may have been loaded in its place meanwhile. The notes hold the build id.
static bool is_still_mapped(const struct reading *reading)
{
    VEC_FOREACH(segment, &reading->segments) {
        struct cursor before =
            cursor_slice(image_from(reading, 0), segment->p_offset, segment->p_filesz);
        if (segment->p_type != PT_NOTE || !cursor_left(&before))
            continue;
        g_autofree char *now = g_malloc(segment->p_filesz);
        if (!read_file(reading, segment->p_offset, now, segment->p_filesz) ||
            memcmp(now, before.at, segment->p_filesz) != 0)
            return false;
    }
    return true;
}

GBytes *memory_image_read(const struct file_identity *mapped, size_t limit)
{
    // The next file may get the same inode and address, and /proc does not show its generation.
    if (!mapped->build_id.size && mapped->generation)
        return NULL;
    CLEANUP(reading_clear) struct reading reading = {.memory = -1};
    find_mappings(mapped, &reading.maps);
    if (!reading.maps.count)
        return NULL;
    reading.memory = file_open("/proc/%d/mem", mapped->pid);
    if (!read_headers(&reading) || !read_segments(&reading, limit) || !is_still_mapped(&reading))
        return NULL;

    struct dynamic_tables tables = {0};
    VEC_FOREACH(segment, &reading.segments)
        if (segment->p_type == PT_DYNAMIC)
            take_dynamic_segment(&reading, segment, &tables);
    CLEANUP(section_table_clear) struct section_table sections = {0};
    add_sections(&reading, &tables, &sections);
    size_t offset = (reading.image.count + 7) / 8 * 8,
           size = offset + section_table_size(&sections);
    vec_extend_to(&reading.image, size);
    section_table_write(&sections, reading.image.items, offset);

    g_autoptr(Elf) elf = elf_memory((char *)reading.image.items, size);
    struct build_id id = elf_build_id(elf);
    if (mapped->build_id.size && !build_id_equal(&id, &mapped->build_id))
        return NULL;
    return g_bytes_new(reading.image.items, size);
}
