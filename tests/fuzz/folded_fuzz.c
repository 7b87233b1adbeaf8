// SPDX-License-Identifier: GPL-3.0-or-later
// Folded text, the shortening of its names, and the views that take it.
#include "profile/folded.h"
#include "views/diff.h"
#include "views/flame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    OWNED(profile) *whole = NULL;
    OWNED(profile) *half = NULL;
    struct error *error =
        error_first(folded_parse((const char *)data, size, &(struct load_options){0}, &whole),
                    folded_parse((const char *)data, size / 2,
                                 &(struct load_options){.selection.no_inlines = true}, &half));
    if (error)
        error_free(error);
    if (!whole)
        return 0;
    VEC_FOREACH(function, &whole->functions)
        if (!g_utf8_validate(function->name, -1, NULL))
            abort();

    g_autofree char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    flame_svg_print(whole, 0, "title", stream);
    const struct run runs[] = {{"half", half ?: whole, 0}, {"whole", whole, 0}};
    OWNED(comparison) *comparison = comparison_new(runs, 2, size % 2, -1);
    diff_print(comparison, FORMAT_TEXT, 0, stream);
    diff_flame_print(comparison, stream);
    diff_chart_print(comparison, stream);
    fclose(stream);
    return 0;
}
