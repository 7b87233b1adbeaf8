// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/procfs.h"

#include "base/sysfs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static void add_line(proc_maps *maps, const char *line)
{
    struct proc_mapping map = {0};
    char mode[5] = "";
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &map.start,
               &map.end, mode, &map.offset, &map.major, &map.minor, &map.inode, &path_at) != 7)
        return;
    map.is_readable = mode[0] == 'r';
    map.is_writable = mode[1] == 'w';
    map.is_executable = mode[2] == 'x';
    map.is_shared = mode[3] == 's';
    GString *path = g_string_new(line + path_at);
    g_string_replace(path, "\n", "", 0);
    g_string_replace(path, "\\012", "\n", 0);
    map.path = g_string_free(path, false);
    vec_push(maps, map);
}

int proc_maps_read(int32_t pid, int32_t tid, proc_maps *maps)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/maps", pid, tid);
    g_autoptr(FILE) file = fopen(path, "re");
    if (!file)
        return errno;
    g_autofree char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0)
        add_line(maps, line);
    return 0;
}

void proc_maps_clear(proc_maps *maps)
{
    VEC_FOREACH(map, maps)
        g_free(map->path);
    vec_free(maps);
}

char *proc_mapping_link(int32_t pid, uint64_t start, uint64_t end)
{
    return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
}

int64_t proc_status_number(int32_t pid, const char *label, int64_t otherwise)
{
    g_autofree char *status = sysfs_read("/proc/%d/status", pid);
    g_autofree char *start = g_strconcat("\n", label, ":", NULL);
    const char *line = status ? strstr(status, start) : NULL;
    const char *tab = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;
    return tab ? g_ascii_strtoll(tab, NULL, 10) : otherwise;
}

uint64_t proc_start_time(int32_t pid)
{
    enum {
        FIELD = 20 // counted from the end of the name, which may hold anything
    };
    g_autofree char *text = sysfs_read("/proc/%d/stat", pid);
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < FIELD; i++)
        field = strchr(field + 1, ' ');
    return field ? g_ascii_strtoull(field, NULL, 10) : 0;
}

bool proc_has_argument(int32_t pid, const char *argument)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid), *words = NULL;
    size_t size = 0;
    g_file_get_contents(path, &words, &size, NULL);
    for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
        if (g_str_equal(words + at, argument))
            return true;
    }
    return false;
}

void proc_modules_read(proc_modules *modules)
{
    g_autofree char *text = sysfs_read("/proc/modules");
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    for (char **line = lines; *line; line++) {
        struct proc_module module;
        char state[16];
        if (sscanf(*line, "%63s %" SCNu64 " %*s %*s %15s %" SCNx64, module.name, &module.size,
                   state, &module.start) != 4)
            continue;
        module.is_live = g_str_equal(state, "Live");
        vec_push(modules, module);
    }
}
