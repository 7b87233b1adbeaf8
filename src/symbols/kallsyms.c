// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kallsyms.h"

enum {
    PAGE_BYTES = 4096,
    READ_BYTES = 64 << 10,
};

struct kallsyms {
    VEC(char) text; // with a NUL after each name, and after each module
    struct symbol_table table;
    uint64_t text_address, stext_address;
};

static const char *module_of(const struct symbol *symbol)
{
    const char *next = symbol->name + strlen(symbol->name) + 1;
    return next[0] == '[' ? next : "";
}

// Data and end marks get no extent: they only bound the function before them.
static bool is_code(char type, const char *name)
{
    return strchr("tTwW", type) && !g_str_equal(name, "_etext") && !g_str_equal(name, "_einittext");
}

static void parse_line(struct kallsyms *kallsyms, char *line)
{
    uint64_t address = 0;
    for (; g_ascii_isxdigit(*line); line++)
        address = address << 4 | ((*line & 15) + (*line > '9' ? 9 : 0));
    if (!address || line[0] != ' ' || !line[1] || line[2] != ' ')
        return;
    char type = line[1], *name = line + 3;
    *strchrnul(name, '\t') = '\0';
    if (g_str_equal(name, "_text"))
        kallsyms->text_address = address;
    if (g_str_equal(name, "_stext"))
        kallsyms->stext_address = address;
    enum symbol_rank rank = type == 'T' ? RANK_GLOBAL : type == 't' ? RANK_LOCAL : RANK_WEAK;
    if (name[0] != '$')
        vec_push(&kallsyms->table.symbols,
                 (struct symbol){.start = address,
                                 .end = is_code(type, name) ? UINT64_MAX : address,
                                 .name = name,
                                 .rank = rank,
                                 .has_no_size = true});
}

struct kallsyms *kallsyms_read(int fd)
{
    OWNED(kallsyms) *kallsyms = g_new0(struct kallsyms, 1);
    for (ssize_t size = 0;; kallsyms->text.count += size) {
        vec_reserve(&kallsyms->text, kallsyms->text.count + READ_BYTES);
        size = pread(fd, kallsyms->text.items + kallsyms->text.count, READ_BYTES,
                     kallsyms->text.count);
        if (size <= 0)
            break;
    }
    vec_push(&kallsyms->text, '\0');
    for (char *line = kallsyms->text.items, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        parse_line(kallsyms, line);
    }
    symbol_table_index(&kallsyms->table);
    return kallsyms->table.symbols.count ? g_steal_pointer(&kallsyms) : NULL;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    vec_free(&kallsyms->text);
    vec_free(&kallsyms->table.symbols);
    g_free(kallsyms);
}

// The list has no sizes, and what follows the last function of a module is not that module's.
// A guard page comes between, so the function may be allowed the rest of its page and one more.
static uint64_t find_end(const struct symbol_table *table, const struct symbol *symbol)
{
    const char *module = module_of(symbol);
    const struct symbol *next = symbol_table_find(table, symbol->end);
    bool is_bounded = next ? g_str_equal(module_of(next), module) && !g_str_equal(module, "[bpf]")
                           : !module[0] && symbol->end != UINT64_MAX;
    return is_bounded ? symbol->end
                      : MIN(symbol->end, (symbol->start | (PAGE_BYTES - 1)) + 1 + PAGE_BYTES);
}

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *symbol)
{
    const struct symbol *found = kallsyms ? symbol_table_find(&kallsyms->table, address) : NULL;
    if (!found)
        return false;
    found = symbol_table_best_alias(&kallsyms->table, found);
    *symbol = (struct kernel_symbol){found->start, find_end(&kallsyms->table, found), found->name,
                                     module_of(found)};
    return address < symbol->end;
}

bool kallsyms_has_marker(const struct kallsyms *kallsyms, const char *marker, uint64_t address)
{
    return kallsyms && address &&
           address ==
               (g_str_equal(marker, "_text") ? kallsyms->text_address : kallsyms->stext_address);
}
