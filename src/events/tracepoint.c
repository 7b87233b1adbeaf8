// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/tracepoint.h"

#include "base/bytes.h"

#include <glob.h>
#include <tracefs.h>

static const char *find_tracefs(void)
{
    const char *path = NULL;
    return tracefs_tracing_dir_is_mounted(false, &path) == 1 ? path : NULL;
}

struct error *tracepoint_check_access(void)
{
    const char *tracefs = find_tracefs();
    if (!tracefs)
        return error_new("tracepoints need tracefs, which is not mounted; as root, run "
                         "'mount -t tracefs nodev /sys/kernel/tracing'");
    g_autofree char *header = sysfs_read("%s/events/header_page", tracefs);
    if (!header)
        return error_new("tracepoints need kernel access, and permission to read %s; run as root, "
                         "or with CAP_PERFMON, CAP_SYSLOG and CAP_DAC_READ_SEARCH",
                         tracefs);
    return NULL;
}

// `id_path` is .../SYSTEM/NAME/id.
static void add_tracepoint(const char *id_path, struct event_list *list)
{
    g_autofree char *id = sysfs_read("%s", id_path);
    if (!id)
        return;
    g_auto(GStrv) parts = g_strsplit(id_path, "/", -1);
    char **end = parts + g_strv_length(parts);
    struct event_spec spec = {
        .name = g_strconcat(end[-3], ":", end[-2], NULL),
        .tracepoint = g_strconcat(end[-3], "/", end[-2], NULL),
        .attr = {.type = PERF_TYPE_TRACEPOINT, .config = g_ascii_strtoull(id, NULL, 10)},
    };
    vec_push(&list->specs, spec);
}

void tracepoint_expand(const char *pattern, struct event_list *list)
{
    const char *tracefs = find_tracefs();
    g_auto(GStrv) parts = g_strsplit(pattern, ":", -1);
    if (!tracefs || g_strv_length(parts) != 2)
        return;
    g_autofree char *paths = g_strdup_printf("%s/events/%s/%s/id", tracefs, parts[0], parts[1]);
    glob_t found = {0};
    glob(paths, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_tracepoint(found.gl_pathv[i], list);
    globfree(&found);
}

void tracepoint_list(event_visitor *visit, void *context)
{
    OWNED_EVENT_LIST list = {0};
    tracepoint_expand("*:*", &list);
    VEC_FOREACH(spec, &list.specs) {
        const char *description = "passes through this point of the kernel";
        if (g_str_has_prefix(spec->name, "syscalls:sys_enter_"))
            description = "calls of this system call";
        else if (g_str_has_prefix(spec->name, "syscalls:sys_exit_"))
            description = "returns from this system call";
        visit(context, spec->name, description);
    }
}

static void put_file(GByteArray *data, const char *folder, const char *name)
{
    g_autofree char *text = sysfs_read("%s/events/%s/%s", find_tracefs(), folder, name);
    size_t size = text ? strlen(text) : 0;
    bytes_put_u64(data, size + 1);
    bytes_put(data, text, size);
    bytes_put(data, "\n", 1);
}

// The layout is that of trace-cmd's trace.dat, version 6, up to the saved command lines.
GBytes *tracepoint_describe(const struct event_list *list)
{
    OWNED_VEC(const char *) folders = {0};
    VEC_FOREACH(spec, &list->specs) {
        if (spec->tracepoint)
            vec_push(&folders, spec->tracepoint);
    }
    if (!folders.count)
        return NULL;
    GByteArray *data = g_byte_array_new();
    bytes_put_string(data, "\027\010Dtracing0.6");
    bytes_put(data, (uint8_t[]){0 /* little-endian */, sizeof(long)}, 2);
    bytes_put_u32(data, getpagesize());
    bytes_put_string(data, "header_page");
    put_file(data, ".", "header_page");
    bytes_put_string(data, "header_event");
    put_file(data, ".", "header_event");
    bytes_put_u32(data, 0); // ftrace's own events
    bytes_put_u32(data, folders.count);
    VEC_FOREACH(folder, &folders) {
        g_autofree char *system = g_path_get_dirname(*folder);
        bytes_put_string(data, system);
        bytes_put_u32(data, 1);
        put_file(data, *folder, "format");
    }
    bytes_put_u32(data, 0); // kallsyms
    bytes_put_u32(data, 0); // printk formats
    bytes_put_u64(data, 0); // command lines
    return g_byte_array_free_to_bytes(data);
}
