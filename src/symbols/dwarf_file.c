// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf_file.h"

#include "binaries/unpack.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <sys/stat.h>

// libdw needs none of these, and would follow the link unchecked.
static bool is_unwanted(const char *name, bool want_lines)
{
    static const char *const unwanted[] = {"frame", "loc",      "loclists", "macinfo",
                                           "macro", "pubnames", NULL};
    const char *kind = strstr(name, "debug_");
    if (!kind)
        return g_str_equal(name, ".gnu_debugaltlink");
    kind += strlen("debug_");
    return g_strv_contains(unwanted, kind) || (!want_lines && g_str_equal(kind, "line"));
}

static void unpack(struct dwarf_file *file, int fd, Elf_Scn *section, GElf_Shdr *header)
{
    GMappedFile *contents = section_unpack(fd, file->elf, section, &file->is_costly);
    Elf_Data *data = elf_getdata(section, NULL);
    if (contents)
        g_ptr_array_add(file->unpacked, contents);
    if (!contents || !data) {
        header->sh_type = SHT_NOBITS;
        return;
    }
    data->d_buf = g_mapped_file_get_contents(contents);
    data->d_size = g_mapped_file_get_length(contents);
    data->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
}

// Changes only this handle's copy of the section headers.
static void prepare_sections(struct dwarf_file *file, int fd, bool want_lines)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_flags & SHF_EXECINSTR)
            file->code_start = MIN(file->code_start, header.sh_addr);
        if (is_unwanted(elf_section_name(file->elf, &header), want_lines))
            header.sh_type = SHT_NOBITS;
        else if (header.sh_flags & SHF_COMPRESSED)
            unpack(file, fd, section, &header);
        file->is_costly |= g_str_equal(elf_section_name(file->elf, &header), ".zdebug_info");
        gelf_update_shdr(section, &header);
    }
}

static struct dwarf_file *open_descriptor(int fd, bool want_lines)
{
    struct dwarf_file *file = g_new0(struct dwarf_file, 1);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    file->directory = g_path_get_dirname(path ?: "/");
    file->unpacked = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
    file->code_start = UINT64_MAX;
    file->supplement_fd = -1;
    // Not elf_from_fd(): libdw asks the descriptor where the file lies, to look for .dwo files.
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf_kind(file->elf) == ELF_K_ELF) {
        prepare_sections(file, fd, want_lines);
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
        elf_cntl(file->elf, ELF_C_FDREAD);
    }
    return file;
}

struct dwarf_file *dwarf_file_open(const struct image *image, bool want_lines)
{
    struct dwarf_file *file = open_descriptor(image->dwarf_fd, want_lines);
    g_autoptr(Elf) elf = elf_from_fd(image->dwarf_fd); // the image's handle is another thread's
    struct cursor link = elf_section_bytes(elf_find_section(elf, ".gnu_debugaltlink"));
    if (!file->dwarf || !cursor_left(&link))
        return file;
    const char *path = cursor_string(&link);
    struct build_id id = build_id_from(link.at, cursor_left(&link));
    g_autofree char *beside = g_build_filename(file->directory, path, NULL);
    int found = file_if_build_id(file_open("%s", beside), &id);
    int fd = file->supplement_fd =
        found >= 0 ? found : binary_open_supplement(image->binary, path, &id);
    if (fd >= 0)
        file->supplement = open_descriptor(fd, false);
    file->lacks_supplement = fd < 0;
    if (fd >= 0 && file->supplement->dwarf)
        dwarf_setalt(file->dwarf, file->supplement->dwarf);
    return file;
}

void dwarf_file_free(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->supplement)
        dwarf_file_free(file->supplement);
    fd_cleanup(&file->supplement_fd);
    g_ptr_array_unref(file->unpacked);
    g_free(file->directory);
    g_free(file);
}

void dwarf_file_release_pages(const struct dwarf_file *file)
{
    size_t size;
    char *mapping = elf_rawfile(file->elf, &size);
    // Where mmap() fails, libelf reads the file into memory from malloc(), which starts no page.
    if (mapping && (uintptr_t)mapping % getpagesize() == 0)
        madvise(mapping, size, MADV_DONTNEED);
    for (unsigned i = 0; i < file->unpacked->len; i++)
        madvise(g_mapped_file_get_contents(file->unpacked->pdata[i]),
                g_mapped_file_get_length(file->unpacked->pdata[i]), MADV_DONTNEED);
}

const char *dwarf_unit_split_name(Dwarf_Die *unit)
{
    Dwarf_Attribute name;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &name)
                                ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &name));
}

const char *dwarf_unit_directory(Dwarf_Die *unit)
{
    Dwarf_Attribute directory;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &directory));
}

bool dwarf_file_find_split_unit(const struct dwarf_file *file, Dwarf_Die *unit, Dwarf_Die *split,
                                char **path)
{
    // libdw opens these two paths, whatever is there, and checks the id of the unit that it finds.
    const char *name = dwarf_unit_split_name(unit);
    g_autofree char *built_in =
        g_canonicalize_filename(dwarf_unit_directory(unit) ?: ".", file->directory);
    const char *directories[] = {file->directory, built_in};
    g_autofree char *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *candidate =
            name[0] == '/' ? g_strdup(name) : g_build_filename(directories[i], name, NULL);
        struct stat status;
        if (stat(candidate, &status) != 0)
            continue;
        if (!S_ISREG(status.st_mode))
            return false;
        if (!found)
            found = g_steal_pointer(&candidate);
    }
    if (!found || dwarf_cu_info(unit->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) != 0 ||
        !split->addr)
        return false;
    if (path)
        *path = g_steal_pointer(&found);
    return true;
}
