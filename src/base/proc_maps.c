// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/proc_maps.h"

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
