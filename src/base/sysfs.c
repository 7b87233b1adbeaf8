// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/sysfs.h"

#include <stdarg.h>

enum {
    RANGE_MAX = 65536
};

char *sysfs_read(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

int64_t sysfs_kernel_setting(const char *name, int64_t fallback)
{
    g_autofree char *text = sysfs_read("/proc/sys/kernel/%s", name);
    return text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GStrv sysfs_list(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    VEC(char *) names = {0};
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        vec_push(&names, g_strdup(name));
    vec_sort(&names, compare_names);
    vec_push(&names, NULL);
    return names.items;
}

static bool parse_range(char *text, number_list *numbers)
{
    char *dash = strchr(text, '-');
    if (dash)
        *dash = '\0';
    guint64 first, last;
    if (!g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, &first, NULL) ||
        !g_ascii_string_to_unsigned(dash ? dash + 1 : text, 10, first,
                                    MIN(first + RANGE_MAX, INT32_MAX), &last, NULL))
        return false;
    for (; first <= last; first++)
        vec_push(numbers, first);
    return true;
}

bool numbers_parse(const char *text, number_list *numbers)
{
    // pgrep and pidof separate with white space.
    g_auto(GStrv) ranges = g_strsplit_set(text, ", \n", -1);
    size_t before = numbers->count;
    for (char **range = ranges; *range; range++) {
        if (**range && !parse_range(*range, numbers))
            return false;
    }
    return numbers->count > before;
}

bool numbers_contain(const number_list *numbers, int32_t number)
{
    VEC_FOREACH(item, numbers) {
        if (*item == number)
            return true;
    }
    return false;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

void numbers_normalize(number_list *numbers)
{
    vec_sort(numbers, compare_numbers);
    size_t kept = 0;
    VEC_FOREACH(number, numbers) {
        if (!kept || *number != numbers->items[kept - 1])
            numbers->items[kept++] = *number;
    }
    numbers->count = kept;
}

void numbers_from_folder(const char *path, number_list *numbers)
{
    g_auto(GStrv) names = sysfs_list("%s", path);
    for (char **name = names; *name; name++) {
        if (g_ascii_isdigit(**name))
            numbers_parse(*name, numbers);
    }
}
