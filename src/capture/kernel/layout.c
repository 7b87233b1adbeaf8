// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/kernel/layout.h"

#include "base/procfs.h"
#include "base/sysfs.h"
#include "binaries/elf_file.h"
#include "process/kernel_identity.h"

#include <sys/utsname.h>

// The kernel's end is only listed after all its other symbols, and a bound will do.
#define KERNEL_SIZE_MAX (UINT64_C(256) << 20)
#define KERNEL_END_MAX 0xffffffffc0000000

static int image_compare(const void *left, const void *right)
{
    const struct kernel_image *const *first = left, *const *second = right;
    return COMPARE((*first)->start, (*second)->start);
}

GPtrArray *kernel_layout_list_modules(struct kernel_layout *layout)
{
    GPtrArray *modules = g_ptr_array_new_with_free_func((GDestroyNotify)kernel_image_free);
    CLEANUP(vec_cleanup) proc_modules listed = {0};
    proc_modules_read(&listed);
    layout->is_settled = true;
    VEC_FOREACH(module, &listed) {
        layout->is_settled &= module->is_live;
        struct kernel_image image = {.start = module->start,
                                     .end = module->start + module->size,
                                     .build_id = running_module_build_id(module->name),
                                     .release = g_strdup(layout->kernel->release),
                                     .module = g_strdup(module->name)};
        g_ptr_array_add(modules, g_memdup2(&image, sizeof image));
    }
    g_ptr_array_sort(modules, image_compare);
    // Since Linux 6.4 the size includes data that lies elsewhere.
    for (unsigned i = 1; i < modules->len; i++) {
        struct kernel_image *lower = modules->pdata[i - 1], *upper = modules->pdata[i];
        lower->end = MIN(lower->end, upper->start);
    }
    return modules;
}

// False if this user may not see the module's sections.
static bool describe_module(struct kernel_image *module)
{
    g_auto(GStrv) names = sysfs_list("/sys/module/%s/sections", module->module);
    for (char **name = names; *name; name++) {
        // The memory of .init.text was freed, and may hold other code by now.
        if (!strstr(*name, "text") || g_str_has_prefix(*name, ".init"))
            continue;
        g_autofree char *address = sysfs_read("/sys/module/%s/sections/%s", module->module, *name);
        if (!address)
            return false;
        vec_push(&module->sections,
                 (struct kernel_section){g_ascii_strtoull(address, NULL, 16), g_strdup(*name)});
    }
    return true;
}

struct kernel_layout *kernel_layout_outline(void)
{
    uint64_t text = 0;
    const char *marker =
        running_kernel_find_first((const char *[]){"_text", "_stext", NULL}, &text);
    if (!marker || !text)
        return NULL;
    struct utsname system;
    uname(&system);
    struct kernel_image kernel = {
        .start = text,
        .end = MIN(text + KERNEL_SIZE_MAX, KERNEL_END_MAX),
        .build_id = running_kernel_build_id(),
        .release = g_strdup(system.release),
        .module = g_strdup(""),
    };
    vec_push(&kernel.sections, (struct kernel_section){text, g_strdup(".text")});
    struct kernel_layout layout = {
        .kernel = g_memdup2(&kernel, sizeof kernel),
        .marker = marker,
    };
    layout.modules = kernel_layout_list_modules(&layout);
    return g_memdup2(&layout, sizeof layout);
}

struct error *kernel_layout_read(struct kernel_layout **result)
{
    OWNED(kernel_layout) *layout = kernel_layout_outline();
    if (!layout)
        return error_new("the kernel hides its addresses; that takes root or CAP_SYSLOG, and "
                         "kernel.kptr_restrict below 2");
    if (!running_kernel_find_first((const char *[]){"handle_stack_overflow", NULL}, &(uint64_t){0}))
        return error_new("this kernel lacks CONFIG_VMAP_STACK, so a stack's end cannot be found");
    for (unsigned i = 0; i < layout->modules->len; i++)
        if (!describe_module(layout->modules->pdata[i]) && layout->is_settled)
            return error_new("the addresses in /sys/module/*/sections cannot be read; that takes "
                             "root or CAP_DAC_READ_SEARCH");
    layout->has_sections = true;
    *result = g_steal_pointer(&layout);
    return NULL;
}

void kernel_layout_free(struct kernel_layout *layout)
{
    kernel_image_free(layout->kernel);
    g_ptr_array_unref(layout->modules);
    g_free(layout);
}

void kernel_layout_set_modules(struct kernel_layout *layout, GPtrArray *modules)
{
    for (unsigned i = 0; layout->has_sections && i < modules->len; i++)
        describe_module(modules->pdata[i]);
    g_ptr_array_unref(layout->modules);
    layout->modules = modules;
}

void kernel_layout_append_notes(const struct kernel_layout *layout, uint64_t time,
                                GByteArray *stream)
{
    if (!layout->has_sections)
        return;
    kernel_image_append_note(layout->kernel, time, stream);
    for (unsigned i = 0; i < layout->modules->len; i++)
        kernel_image_append_note(layout->modules->pdata[i], time, stream);
}
