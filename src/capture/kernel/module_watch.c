// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/kernel/module_watch.h"

void module_watch_start(struct module_watch *watch, struct snapshot *snapshot)
{
    watch->event_id = snapshot->event_id;
    watch->looked_at = capture_clock_now();
    snapshot_kernel(snapshot, watch->layout);
    kernel_layout_append_notes(watch->layout, 0, snapshot->records);
}

// A module that is being developed comes back under the same name and address.
static gboolean is_same_load(const void *left, const void *right)
{
    const struct kernel_image *one = left, *other = right;
    return one->start == other->start && g_str_equal(one->module, other->module) &&
           build_id_equal(&one->build_id, &other->build_id);
}

static void remove_gone(struct kernel_layout *layout, GPtrArray *loaded, struct snapshot *snapshot)
{
    size_t before = layout->modules->len;
    for (size_t i = before; i-- > 0;) {
        if (g_ptr_array_find_with_equal_func(loaded, layout->modules->pdata[i], is_same_load, NULL))
            continue;
        snapshot_module_removal(snapshot, layout->modules->pdata[i]);
        g_ptr_array_remove_index(layout->modules, i);
    }
    if (layout->modules->len != before)
        kernel_layout_append_notes(layout, snapshot->time, snapshot->records);
}

static void add_new(struct kernel_layout *layout, GPtrArray *loaded, struct snapshot *snapshot)
{
    size_t before = snapshot->records->len;
    for (size_t i = 0; i < loaded->len; i++) {
        if (!g_ptr_array_find_with_equal_func(layout->modules, loaded->pdata[i], is_same_load,
                                              NULL))
            snapshot_module(snapshot, loaded->pdata[i]);
    }
    if (snapshot->records->len == before)
        return;
    kernel_layout_set_modules(layout, g_ptr_array_ref(loaded));
    kernel_layout_append_notes(layout, snapshot->time, snapshot->records);
}

// Every load and unload ends with a uevent, and an unload's comes before the memory is freed.
static bool may_have_changed(struct module_watch *watch)
{
    g_autofree char *before = watch->uevent_count;
    watch->uevent_count = sysfs_read("/sys/kernel/uevent_seqnum");
    return !before || !watch->layout->is_settled || g_strcmp0(before, watch->uevent_count) != 0;
}

void module_watch_look(struct module_watch *watch, GByteArray *records)
{
    struct snapshot snapshot = {records, watch->looked_at, .event_id = watch->event_id};
    watch->looked_at = capture_clock_now();
    if (!watch->layout || !may_have_changed(watch))
        return;
    g_autoptr(GPtrArray) loaded = kernel_layout_list_modules(watch->layout);
    remove_gone(watch->layout, loaded, &snapshot);
    snapshot.time = watch->looked_at = capture_clock_now();
    add_new(watch->layout, loaded, &snapshot);
}

void module_watch_clear(struct module_watch *watch)
{
    g_clear_pointer(&watch->layout, kernel_layout_free);
    g_clear_pointer(&watch->uevent_count, g_free);
}
