// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/kallsyms.h"

enum {
    PAGE_BYTES = 4096,
    READ_BYTES = 64 << 10,
};

struct kallsyms {
    GStringChunk *names; // each followed by its module, which may be empty
    struct symbol_table table;
    uint64_t text_address, stext_address;
    bool is_outdated;
};

struct line {
    uint64_t address;
    char type;
    char *name, *end; // the name is followed by a tab and a module, if it has one
};

static const char *module_of(const struct symbol *symbol)
{
    return symbol->name + strlen(symbol->name) + 1;
}

// Data and end marks get no extent: they only bound the function before them.
static bool is_code(char type, const char *name)
{
    return strchr("tTwW", type) && !g_str_equal(name, "_etext") && !g_str_equal(name, "_einittext");
}

// Eight hexadecimal digits at once, as there are a hundred thousand lines of them.
static uint32_t parse_digits(const char *text)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    uint64_t digits;
    memcpy(&digits, text, sizeof digits);
    digits = GUINT64_FROM_BE(digits);
    digits = (digits & 15 * ones) + 9 * (digits >> 6 & ones);
    digits = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits | digits >> 8) & UINT64_C(0x0000ffff0000ffff);
    return digits | digits >> 16;
}

static struct line parse_line(char *text, char *end)
{
    uint64_t address = 0;
    if (end - text > 16 && text[16] == ' ') {
        address = (uint64_t)parse_digits(text) << 32 | parse_digits(text + 8);
        text += 16;
    }
    for (; text < end && *text != ' '; text++)
        address = address << 4 | ((*text & 15) + 9 * (*text >> 6 & 1));
    return end - text > 3 ? (struct line){address, text[1], text + 3, end} : (struct line){0};
}

static void add_line(struct kallsyms *kallsyms, const struct line *line)
{
    char *name = g_string_chunk_insert_len(kallsyms->names, line->name, line->end - line->name + 1);
    name[line->end - line->name] = '\0';
    *strchrnul(name, '\t') = '\0';
    enum symbol_rank rank = line->type == 'T'   ? RANK_GLOBAL
                            : line->type == 't' ? RANK_LOCAL
                                                : RANK_WEAK;
    if (name[0] != '$')
        vec_push(&kallsyms->table.symbols,
                 (struct symbol){.start = line->address,
                                 .end = is_code(line->type, name) ? UINT64_MAX : line->address,
                                 .name = name,
                                 .rank = rank,
                                 .has_no_size = true});
}

static void note_marker(struct kallsyms *kallsyms, const struct line *line)
{
    size_t length = line->end - line->name;
    if (length == 5 && memcmp(line->name, "_text", 5) == 0)
        kallsyms->text_address = line->address;
    if (length == 6 && memcmp(line->name, "_stext", 6) == 0)
        kallsyms->stext_address = line->address;
}

// The kernel's own symbols are in order. One that has no wanted address between its neighbours
// neither names nor bounds any.
static bool is_needless(const struct line lines[3], const address_list *wanted, size_t *next_wanted)
{
    if (!wanted || lines[1].end[-1] == ']' || !lines[0].address ||
        lines[0].address > lines[1].address || lines[1].address >= lines[2].address)
        return false;
    while (*next_wanted < wanted->count && wanted->items[*next_wanted] < lines[0].address)
        ++*next_wanted;
    return *next_wanted == wanted->count || wanted->items[*next_wanted] >= lines[2].address;
}

// Takes the whole lines in the text, and returns their length.
static size_t read_lines(struct kallsyms *kallsyms, char *text, size_t size,
                         const address_list *wanted)
{
    struct line lines[3] = {0};
    size_t next_wanted = 0;
    char *at = text;
    for (;;) {
        char *end = memchr(at, '\n', text + size - at);
        lines[0] = lines[1];
        lines[1] = lines[2];
        lines[2] = end ? parse_line(at, end) : (struct line){0};
        note_marker(kallsyms, &lines[2]);
        if (lines[1].address && !is_needless(lines, wanted, &next_wanted))
            add_line(kallsyms, &lines[1]);
        if (!end)
            return at - text;
        at = end + 1;
    }
}

// Most of the cost of /proc/kallsyms is the kernel's, for each line that it formats.
static bool has_passed(const struct kallsyms *kallsyms, const address_list *wanted)
{
    if (!wanted || !kallsyms->stext_address || !kallsyms->table.symbols.count)
        return false;
    const struct symbol *last = &vec_last(&kallsyms->table.symbols);
    return !wanted->count || (wanted->items[0] >= kallsyms->stext_address && !module_of(last)[0] &&
                              last->start > vec_last(wanted));
}

struct kallsyms *kallsyms_read(int fd, const address_list *wanted)
{
    OWNED(kallsyms) *kallsyms = g_new0(struct kallsyms, 1);
    kallsyms->names = g_string_chunk_new(READ_BYTES);
    g_autofree char *buffer = g_malloc(READ_BYTES);
    size_t held = 0;
    ssize_t size;
    for (off_t offset = 0; !has_passed(kallsyms, wanted) &&
                           (size = pread(fd, buffer + held, READ_BYTES - held, offset)) > 0;
         offset += size) {
        size_t taken = read_lines(kallsyms, buffer, held + size, wanted);
        held += size - taken;
        memmove(buffer, buffer + taken, held);
    }
    symbol_table_index(&kallsyms->table);
    return kallsyms->table.symbols.count ? g_steal_pointer(&kallsyms) : NULL;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    g_string_chunk_free(kallsyms->names);
    vec_free(&kallsyms->table.symbols);
    g_free(kallsyms);
}

// The list has no sizes, and what follows the last function of a module is not that module's.
// A guard page comes between, so the function may be allowed the rest of its page and one more.
static uint64_t find_end(const struct symbol_table *table, const struct symbol *symbol)
{
    const char *module = module_of(symbol);
    const struct symbol *next = symbol_table_find(table, symbol->end);
    bool is_bounded =
        next ? g_str_equal(module_of(next), module) : !module[0] && symbol->end != UINT64_MAX;
    return is_bounded ? symbol->end
                      : MIN(symbol->end, (symbol->start | (PAGE_BYTES - 1)) + 1 + PAGE_BYTES);
}

static struct kernel_symbol describe(const struct symbol_table *table, const struct symbol *last)
{
    const struct symbol *best = symbol_table_best_alias(table, last);
    uint64_t end = g_str_equal(module_of(best), BPF_MODULE) ? best->end : find_end(table, best);
    return (struct kernel_symbol){best->start, end, best->name, module_of(best)};
}

bool kallsyms_next(const struct kallsyms *kallsyms, size_t *position, struct kernel_symbol *symbol)
{
    const struct symbol *symbols = kallsyms->table.symbols.items;
    size_t count = kallsyms->table.symbols.count;
    if (*position == count)
        return false;
    while (++*position < count && symbols[*position].start == symbols[*position - 1].start)
        continue;
    *symbol = describe(&kallsyms->table, &symbols[*position - 1]);
    return true;
}

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *symbol)
{
    const struct symbol *found = kallsyms ? symbol_table_find(&kallsyms->table, address) : NULL;
    if (!found || (kallsyms->is_outdated && module_of(found)[0]))
        return false;
    *symbol = describe(&kallsyms->table, found);
    return address < symbol->end;
}

void kallsyms_set_outdated(struct kallsyms *kallsyms)
{
    kallsyms->is_outdated = true;
}

bool kallsyms_has_marker(const struct kallsyms *kallsyms, const char *marker, uint64_t address)
{
    return kallsyms && address &&
           address ==
               (g_str_equal(marker, "_text") ? kallsyms->text_address : kallsyms->stext_address);
}
