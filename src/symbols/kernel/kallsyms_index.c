// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/kallsyms_index.h"

#include "base/bytes.h"

struct row {
    uint64_t start, end, strings;
};

void kallsyms_index_write(const struct kallsyms *kallsyms, FILE *stream)
{
    OWNED_VEC(struct row) rows = {0};
    g_autoptr(GByteArray) strings = g_byte_array_new();
    struct kernel_symbol symbol;
    for (size_t position = 0; kallsyms_next(kallsyms, &position, &symbol);) {
        if (g_str_equal(symbol.module, BPF_MODULE))
            continue;
        vec_push(&rows, (struct row){symbol.start, symbol.end, strings->len});
        bytes_put_string(strings, symbol.name);
        bytes_put_string(strings, symbol.module);
    }
    fwrite(&(uint64_t){rows.count}, sizeof(uint64_t), 1, stream);
    if (rows.count) {
        fwrite(rows.items, sizeof *rows.items, rows.count, stream);
        fwrite(strings->data, 1, strings->len, stream);
    }
}

bool kallsyms_index_find(struct cursor index, uint64_t address, struct kernel_symbol *symbol)
{
    uint64_t count = cursor_u64(&index);
    const struct row *rows = (const void *)cursor_take_array(&index, count, sizeof *rows);
    size_t after = index.failed ? 0 : first_not_below(rows, count, sizeof *rows, address + 1);
    if (!after)
        return false;
    const struct row *row = &rows[after - 1];
    cursor_take(&index, row->strings);
    *symbol = (struct kernel_symbol){row->start, row->end, .name = cursor_string(&index)};
    symbol->module = cursor_string(&index);
    return !index.failed && address < row->end;
}
