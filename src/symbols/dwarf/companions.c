// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/companions.h"

#include "symbols/dwarf/file.h"
#include "binaries/split_package.h"

static bool visit_supplement(struct binary *binary, int fd, companion_visitor *visit, void *context)
{
    OWNED_FD supplement = dwarf_open_supplement(binary, fd, &(bool){false});
    struct build_id id = file_build_id(supplement);
    return supplement < 0 || visit(context, supplement, &id, "debug", "");
}

static bool visit_split_file(struct binary *binary, const struct split_file *split,
                             companion_visitor *visit, void *context)
{
    OWNED_FD fd = binary_open_split_file(binary, split);
    struct build_id key = binary_key(binary);
    g_autofree char *part = split_file_part(split);
    g_autofree char *beside = g_path_get_dirname(binary_path(binary));
    g_autofree char *path = g_canonicalize_filename(split->name, beside[0] == '/' ? beside : "/");
    return fd < 0 || visit(context, fd, &key, part, path);
}

static bool visit_package(struct binary *binary, int fd, companion_visitor *visit, void *context)
{
    struct build_id key = binary_key(binary);
    g_autofree char *path = g_strconcat(binary_path(binary), ".dwp", NULL);
    return visit(context, fd, &key, SPLIT_PACKAGE_PART, path);
}

// A split unit finds its addresses in this section. Asking spares most files from being unpacked.
static bool may_have_split_units(int fd)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    return elf_find_debug_section(elf, "addr");
}

void dwarf_visit_companions(struct binary *binary, int fd, companion_visitor *visit, void *context)
{
    if (!visit_supplement(binary, fd, visit, context) || !may_have_split_units(fd))
        return;
    OWNED(dwarf_file) *file = dwarf_file_open_alone(binary, fd);
    Dwarf_CU *handle = NULL;
    Dwarf_Die unit;
    struct split_file split;
    OWNED_FD package = -1;
    g_autoptr(Elf) packed = NULL;
    while (dwarf_get_units(file->dwarf, handle, &handle, NULL, NULL, &unit, NULL) == 0) {
        if (!dwarf_unit_split_file(file, &unit, &split))
            continue;
        if (package < 0 && (package = binary_open_split_package(binary, &split)) >= 0) {
            packed = elf_peek(package);
            if (!visit_package(binary, package, visit, context))
                return;
        }
        if (!split_package_has_unit(packed, split.id) &&
            !visit_split_file(binary, &split, visit, context))
            return;
    }
}
