// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/fold.h"

#include "profile/call_tree.h"

#include <inttypes.h>

enum {
    BATCH_SIZE = 1 << 18
};

// A semicolon would split the name, so it becomes a colon.
static char *spell(const struct label *label)
{
    char *text = g_strconcat(label->name, label_suffix(label->kind), ";", NULL);
    for (char *at = text; (at = strchr(at, ';'))[1];)
        *at = ':';
    return text;
}

void fold_print(const struct profile *profile, uint32_t event, FILE *stream)
{
    OWNED(call_tree) *tree = call_tree_top_down(profile, event, SPLIT_THREADS, ORDER_BY_NAME);
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    VEC_FOREACH(label, &tree->labels)
        g_ptr_array_add(spellings, spell(label));

    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) batch = g_string_sized_new(2 * BATCH_SIZE);
    g_autofree size_t *path_lengths = g_new0(size_t, tree->nodes.count); // by depth
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        g_string_truncate(path, path_lengths[node->depth - 1]);
        g_string_append(path, spellings->pdata[node->label]);
        path_lengths[node->depth] = path->len;
        if (node->self) {
            char weight[24];
            g_string_append_len(batch, path->str, path->len - 1);
            g_string_append_len(batch, weight, sprintf(weight, " %" PRIu64 "\n", node->self));
        }
        if (batch->len >= BATCH_SIZE || i + 1 == tree->nodes.count) {
            if (fwrite(batch->str, 1, batch->len, stream) != batch->len)
                return;
            g_string_truncate(batch, 0);
        }
    }
}
