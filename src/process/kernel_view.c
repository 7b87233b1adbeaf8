// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/kernel_view.h"

static const void *contents_at(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_find(space, address);
    return mapping ? mapping->contents : NULL;
}

const struct kernel_module *kernel_view_module(const struct kernel_view *view, uint64_t address)
{
    return contents_at(view->modules, address);
}

const struct known_function *kernel_view_function(const struct kernel_view *view, uint64_t address)
{
    const struct known_function *function = contents_at(view->functions, address);
    bool has_lost_module =
        function && function->is_in_module && function->module != kernel_view_module(view, address);
    return has_lost_module ? NULL : function;
}

const struct kernel_image *kernel_view_image(const struct kernel_view *view, uint64_t address)
{
    return contents_at(view->images, address);
}

char *kernel_module_name(const struct kernel_module *module)
{
    g_autofree char *file = g_strdelimit(g_path_get_basename(module->path), "-", '_');
    const char *name = file + (file[0] == '[');
    return g_strndup(name, strcspn(name, ".]"));
}

bool kernel_module_is_named(const struct kernel_module *module, const char *bracketed_name)
{
    g_autofree char *name = kernel_module_name(module);
    return bracketed_name[0] && g_str_has_prefix(bracketed_name + 1, name) &&
           bracketed_name[1 + strlen(name)] == ']';
}
