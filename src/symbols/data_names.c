// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/data_names.h"

#include "base/idmap.h"
#include "process/data_space.h"
#include "symbols/demangle.h"
#include "symbols/elf/variables.h"

struct data_file {
    struct variables *variables; // or NULL
    bool was_opened;
};

struct data_names {
    VEC(struct data_file) files; // by the binary's index
    GStringChunk *strings;
    GHashTable *shown; // by the address of a symbol's name or of a path
};

struct data_names *data_names_new(void)
{
    struct data_names *names = g_new0(struct data_names, 1);
    names->strings = g_string_chunk_new(4096);
    names->shown = g_hash_table_new(NULL, NULL);
    return names;
}

void data_names_free(struct data_names *names)
{
    VEC_FOREACH(file, &names->files)
        g_clear_pointer(&file->variables, variables_free);
    vec_free(&names->files);
    g_string_chunk_free(names->strings);
    g_hash_table_unref(names->shown);
    g_free(names);
}

static const char *show(struct data_names *names, const char *raw, char *(*tidy)(const char *))
{
    char *name = g_hash_table_lookup(names->shown, raw);
    if (!name) {
        g_autofree char *tidied = tidy(raw);
        name = g_string_chunk_insert_const(names->strings, tidied);
        g_hash_table_insert(names->shown, (char *)raw, name);
    }
    return name;
}

// gcc numbers the static variables of functions, as in "buffer.3".
static char *variable_name(const char *symbol)
{
    char *name = demangle(symbol), *dot = strrchr(name, '.');
    if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, G_CSET_DIGITS)])
        *dot = '\0';
    return name;
}

static struct variables *variables_of(struct data_names *names, struct binary *binary)
{
    vec_extend_to(&names->files, binary_index(binary) + 1);
    struct data_file *file = &names->files.items[binary_index(binary)];
    if (!file->was_opened)
        *file = (struct data_file){variables_open(binary), true};
    return file->variables;
}

// The kernel does not tell of munmap, so an unloaded library's code stays in the space until it is
// overwritten. Its variables are gone once other memory has been mapped over them.
static bool is_still_mapped(const struct mapping *data, const struct mapping *code,
                            const GElf_Phdr *segment, uint64_t bias)
{
    if (!data)
        return false;
    if (!data_is_anonymous(data))
        return binary_has_path(code->binary, data->contents);
    // Zeroed variables get anonymous memory, from the page at which the file's bytes end.
    uint64_t start = data_first_start(data);
    uint64_t file_end = bias + segment->p_vaddr + segment->p_filesz;
    for (uint64_t page = 4096; page <= 65536 && page <= MAX(segment->p_align, 4096); page *= 4) {
        if (start == ((file_end + page - 1) & -page) ||
            (!segment->p_filesz && start == (file_end & -page)))
            return true;
    }
    return !start;
}

static const char *find_in_file(struct data_names *names, const struct mapping *code,
                                const struct mapping *data, uint64_t address)
{
    struct variables *variables = code ? variables_of(names, code->binary) : NULL;
    uint64_t linked_start;
    if (!variables || !variables_code_address(variables, code->offset, &linked_start))
        return NULL;
    uint64_t bias = code->start - linked_start;
    const GElf_Phdr *segment = variables_segment(variables, address - bias);
    if (!segment || !is_still_mapped(data, code, segment, bias))
        return NULL;
    const struct symbol *variable = variables_find(variables, address - bias);
    return variable ? show(names, variable->name, variable_name)
                    : show(names, binary_path(code->binary), g_path_get_basename);
}

const char *data_names_find(struct data_names *names, const struct task *task, uint64_t address)
{
    if (address_is_kernels(address))
        return show(names, "[kernel]", g_strdup);
    const struct mapping *data = data_space_find(task->data, address);
    struct neighbours files = files_around(task->space, address);
    const char *name = find_in_file(names, files.items[0], data, address)
                           ?: find_in_file(names, files.items[1], data, address);
    if (name || !data)
        return name;
    return show(names, data->contents, data_is_anonymous(data) ? g_strdup : g_path_get_basename);
}
