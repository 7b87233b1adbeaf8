// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/linkage.h"

#include "binaries/binary.h"
#include "binaries/elf_file.h"
#include "binaries/search.h"

static void read_dynamic_section(struct linkage *linkage, Elf *elf, Elf_Data *data, size_t strings)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        uint64_t value = entry.d_un.d_val, flags = entry.d_tag == DT_FLAGS_1 ? value : 0;
        if (entry.d_tag == DT_NEEDED)
            g_ptr_array_add(linkage->needed, g_strdup(elf_strptr(elf, strings, value) ?: ""));
        else if (entry.d_tag == DT_SONAME && !linkage->soname)
            linkage->soname = g_strdup(elf_strptr(elf, strings, value));
        linkage->is_program |= entry.d_tag == DT_DEBUG || (flags & DF_1_PIE);
        linkage->is_never_unloaded |= (flags & DF_1_NODELETE) != 0;
    }
}

static bool imports(Elf *elf, Elf_Data *symbols, size_t strings, const char *name)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf, strings, symbol.st_name), name) == 0)
            return true;
    }
    return false;
}

// Unlike binary_open(), this does not settle the file's state: the note that gives its key comes
// only with its first sample.
static int open_tentatively(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    return binary->was_sought && binary->state != BINARY_FOUND ? -1 : binary_search(binary, NULL);
}

const struct linkage *binary_linkage(struct binary *binary)
{
    if (binary->linkage)
        return binary->linkage;
    struct linkage *linkage = binary->linkage = g_new0(struct linkage, 1);
    linkage->needed = g_ptr_array_new_with_free_func(g_free);
    OWNED_FD fd = open_tentatively(binary);
    g_autoptr(Elf) elf = elf_peek(fd);
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file))
        return linkage;
    linkage->is_known = true;
    linkage->is_program = linkage->has_fixed_address = file.e_type == ET_EXEC;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_DYNAMIC)
            read_dynamic_section(linkage, elf, elf_getdata(section, NULL), header.sh_link);
        else if (header.sh_type == SHT_DYNSYM)
            linkage->calls_dlclose |=
                imports(elf, elf_getdata(section, NULL), header.sh_link, "dlclose");
    }
    return linkage;
}

void linkage_free(struct linkage *linkage)
{
    g_ptr_array_unref(linkage->needed);
    g_free(linkage->soname);
    g_free(linkage);
}
