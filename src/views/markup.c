// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/markup.h"

#include "views/web/assets.h"

void markup_print(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    fputs(text, stream);
}

// These characters occur only within JSON's strings, where an escape means the same.
static int write_inert(const char *json, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (json[i] == '<' || json[i] == '>' || json[i] == '&')
            fprintf(stream, "\\u%04x", json[i]);
        else
            fputc_unlocked(json[i], stream);
    }
    return 0;
}

void markup_print_data(FILE *stream, json_t *value)
{
    fputs("<script id='data' type='application/json'>", stream);
    json_dump_callback(value, write_inert, stream, JSON_COMPACT);
    json_decref(value);
    fputs("</script>\n", stream);
}

void markup_start_svg(FILE *stream, const char *title, size_t width, size_t height)
{
    markup_print(stream,
                 "<?xml version='1.0' encoding='UTF-8'?>\n"
                 "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' "
                 "viewBox='0 0 %zu %zu'>\n<style>%s</style>\n"
                 "<rect class='paper' width='100%%' height='100%%'/>\n"
                 "<text id='title' x='12' y='26'>%s</text>\n",
                 width, height, width, height, asset_svg_style, title);
}

char *text_shorten(const char *text, size_t length)
{
    if ((size_t)g_utf8_strlen(text, -1) <= length)
        return g_strdup(text);
    return g_strdup_printf("%.*s…", (int)(g_utf8_offset_to_pointer(text, length - 1) - text), text);
}
