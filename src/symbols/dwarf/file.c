// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/file.h"

#include <dwarf.h>

static uint64_t find_code_start(Elf *elf)
{
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            start = MIN(start, header.sh_addr);
    return start;
}

static char *directory_of(int fd)
{
    g_autofree char *path = file_path(fd);
    return g_path_get_dirname(path ?: "/");
}

static struct dwarf_file *open_descriptor(struct binary *binary, int fd, bool want_lines)
{
    // Unpacking the lines takes time, so they end the list only if they are wanted.
    const char *const kinds[] = {"info",
                                 "types",
                                 "abbrev",
                                 "aranges",
                                 "addr",
                                 "str",
                                 "str_offsets",
                                 "line_str",
                                 "ranges",
                                 "rnglists",
                                 want_lines ? "line" : NULL,
                                 NULL};
    g_autoptr(Elf) elf = elf_from_fd(fd);
    struct dwarf_file *file = g_new(struct dwarf_file, 1);
    *file = (struct dwarf_file){.binary = binary,
                                .sections = debug_sections_open(fd, elf, kinds),
                                .directory = directory_of(fd),
                                .code_start = find_code_start(elf)};
    if (file->sections->elf)
        file->dwarf = dwarf_begin_elf(file->sections->elf, DWARF_C_READ, NULL);
    return file;
}

int dwarf_open_supplement(struct binary *binary, int fd, bool *is_named)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    struct cursor link = elf_section_bytes(elf_find_section(elf, ".gnu_debugaltlink"));
    if (!(*is_named = cursor_left(&link)))
        return -1;
    const char *path = cursor_string(&link);
    struct build_id id = build_id_from(link.at, cursor_left(&link));
    g_autofree char *directory = directory_of(fd);
    int beside = file_if_build_id(file_open("%s/%s", directory, path), &id);
    return beside >= 0 ? beside : binary_open_supplement(binary, path, &id);
}

struct dwarf_file *dwarf_file_open(struct binary *binary, int fd, bool want_lines)
{
    struct dwarf_file *file = open_descriptor(binary, fd, want_lines);
    OWNED_FD shared = file->dwarf ? dwarf_open_supplement(binary, fd, &file->lacks_supplement) : -1;
    if (shared < 0)
        return file;
    file->lacks_supplement = false;
    file->supplement = open_descriptor(binary, shared, false);
    if (file->supplement->dwarf)
        dwarf_setalt(file->dwarf, file->supplement->dwarf);
    return file;
}

struct dwarf_file *dwarf_file_open_alone(struct binary *binary, int fd)
{
    return open_descriptor(binary, fd, false);
}

void dwarf_file_free(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    debug_sections_free(file->sections);
    if (file->supplement)
        dwarf_file_free(file->supplement);
    g_free(file->directory);
    g_free(file);
}

const char *dwarf_unit_split_name(Dwarf_Die *unit)
{
    Dwarf_Attribute name;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &name)
                                ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &name));
}

bool dwarf_unit_split_file(const struct dwarf_file *file, Dwarf_Die *unit, struct split_file *split)
{
    if (!unit->addr)
        return false;
    *split = (struct split_file){.name = dwarf_unit_split_name(unit),
                                 .compiled_in = dwarf_unit_directory(unit),
                                 .named_in = file->directory};
    return split->name &&
           dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &split->id, NULL, NULL) == 0;
}

const char *dwarf_unit_directory(Dwarf_Die *unit)
{
    Dwarf_Attribute directory;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &directory));
}
