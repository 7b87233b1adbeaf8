// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/kallsyms_search.h"

#include "base/clock.h"
#include "binaries/elf_file.h"

#include <sys/stat.h>

enum {
    MODULE_HEAD_MAX = 256 // of padding before a module's first symbol
};

// Takes over `candidate`.
static struct kallsyms *read_if_in_place(const struct kernel_view *view, int candidate,
                                         const address_list *wanted, int *fd)
{
    OWNED(kallsyms) *kallsyms = kallsyms_read(candidate, wanted);
    if (!kallsyms_has_marker(kallsyms, view->marker, view->marker_address)) {
        fd_cleanup(&candidate);
        return NULL;
    }
    *fd = candidate;
    return g_steal_pointer(&kallsyms);
}

static struct kallsyms *read_running(const struct recording *recording,
                                     const struct kernel_view *view, const char *symfs,
                                     const address_list *wanted, int *fd)
{
    return symfs || !kernel_may_be_running(view, recording_fits_this_boot(recording))
               ? NULL
               : read_if_in_place(view, file_open("/proc/kallsyms"), wanted, fd);
}

static bool wants_modules(const struct kernel_view *view, const address_list *wanted)
{
    for (size_t i = 0; wanted && i < wanted->count; i++) {
        if (kernel_view_module(view, wanted->items[i]))
            return true;
    }
    return !wanted;
}

// perf keeps the first list that it stored for a kernel, whose modules may be older builds.
bool kallsyms_is_outdated(const struct recording *recording, int fd)
{
    // The kernel's own list has no size. An unpacked recording was created after it was written.
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_size &&
           nanoseconds_of(status.st_mtim) < MIN(recording->created_at, recording->written_at);
}

struct kallsyms *kallsyms_search(const struct recording *recording, const struct kernel_view *view,
                                 const char *symfs, const address_list *wanted, int *fd)
{
    int candidate = kernel_open_stored_symbols(view, symfs);
    bool is_older = wants_modules(view, wanted) && kallsyms_is_outdated(recording, candidate);
    struct kallsyms *list = is_older ? read_running(recording, view, symfs, wanted, fd) : NULL;
    if (list) {
        close(candidate);
        return list;
    }
    list = read_if_in_place(view, candidate, wanted, fd);
    if (list && is_older)
        kallsyms_set_outdated(list);
    return list || is_older ? list : read_running(recording, view, symfs, wanted, fd);
}

static bool starts_as_recorded(const struct kallsyms *kallsyms, const struct kernel_module *module)
{
    struct kernel_symbol edge;
    if (kallsyms_find(kallsyms, module->start - 1, &edge) &&
        kernel_module_is_named(module, edge.module))
        return false;
    return kallsyms_find(kallsyms, module->start + MODULE_HEAD_MAX, &edge) &&
           kernel_module_is_named(module, edge.module);
}

bool kallsyms_find_recorded(const struct kallsyms *kallsyms, const struct kernel_module *module,
                            uint64_t address, struct kernel_symbol *symbol)
{
    if (!kallsyms_find(kallsyms, address, symbol))
        return false;
    return !symbol->module[0] ||
           (module && !module->is_rebuilt && kernel_module_is_named(module, symbol->module) &&
            starts_as_recorded(kallsyms, module));
}
