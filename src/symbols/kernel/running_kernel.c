// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel takes longer to list its symbols than the rest of a short recording costs. So the
// cache keeps them for as long as this boot and these modules last.
#include "symbols/kernel/running_kernel.h"

#include "base/parallel.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "symbols/kernel/bpf_sizes.h"
#include "symbols/kernel/kallsyms_index.h"
#include "base/procfs.h"
#include "base/sysfs.h"
#include "base/clock.h"

#include <inttypes.h>

#define CACHE_PART CACHE_DERIVED_PREFIX "kernel-symbols"

struct running_kernel {
    struct build_id key;
    GMappedFile *cached;     // or NULL, once the list has been read
    struct kallsyms *listed; // or NULL
    struct background reader;
    uint64_t read_at; // either of those is no older
    gint64 reread_at, reread_interval;
    struct bpf_sizes bpf_sizes;
    bool has_bpf_sizes;
};

// Changes whenever a symbol may have moved. Empty if that cannot be told.
static struct build_id layout_key(void)
{
    g_autofree char *boot = sysfs_read("/proc/sys/kernel/random/boot_id");
    if (!boot)
        return (struct build_id){0};
    g_autoptr(GString) facts = g_string_new(boot);
    CLEANUP(vec_cleanup) proc_modules modules = {0};
    proc_modules_read(&modules);
    VEC_FOREACH(module, &modules) {
        // A module that is being developed comes back under the same name, size and address.
        struct build_id id = running_module_build_id(module->name);
        g_string_append_printf(facts, "\n%s %" PRIu64 " %" PRIx64 " %s", module->name, module->size,
                               module->start, build_id_format(&id).text);
    }
    return digest_of(facts->str, facts->len);
}

static void read_list(struct running_kernel *kernel)
{
    kernel->read_at = clock_now(CLOCK_MONOTONIC);
    OWNED_FD fd = file_open("/proc/kallsyms");
    g_clear_pointer(&kernel->cached, g_mapped_file_unref);
    g_clear_pointer(&kernel->listed, kallsyms_free);
    kernel->listed = kallsyms_read(fd, NULL);
    bpf_sizes_clear(&kernel->bpf_sizes);
    kernel->has_bpf_sizes = false;
}

static void *read_list_into_cache(void *argument)
{
    struct running_kernel *kernel = argument;
    read_list(kernel);
    struct build_id key = layout_key();
    OWNED(output) *output = NULL;
    if (kernel->listed && key.size && build_id_equal(&key, &kernel->key))
        error_free(cache_begin(&key, CACHE_PART, sizeof(uint64_t), &output));
    if (output) {
        kallsyms_index_write(kernel->listed, output->stream);
        error_free(output_commit(output));
    }
    return NULL;
}

struct running_kernel *running_kernel_new(void)
{
    struct running_kernel *kernel = g_new0(struct running_kernel, 1);
    kernel->read_at = clock_now(CLOCK_MONOTONIC);
    kernel->key = layout_key();
    kernel->reread_interval = G_TIME_SPAN_SECOND;
    OWNED_FD fd = cache_open(NULL, &kernel->key, CACHE_PART);
    kernel->cached = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (!kernel->cached)
        background_start(&kernel->reader, read_list_into_cache, kernel);
    return kernel;
}

void running_kernel_free(struct running_kernel *kernel)
{
    background_finish(&kernel->reader);
    g_clear_pointer(&kernel->cached, g_mapped_file_unref);
    g_clear_pointer(&kernel->listed, kallsyms_free);
    bpf_sizes_clear(&kernel->bpf_sizes);
    g_free(kernel);
}

// BPF functions are packed together with code that is not listed, such as seccomp filters.
static uint64_t end_of_bpf_function(struct running_kernel *kernel, uint64_t start, uint64_t time)
{
    if (!kernel->has_bpf_sizes)
        bpf_sizes_read(&kernel->bpf_sizes);
    kernel->has_bpf_sizes = true;
    return start + bpf_sizes_find(&kernel->bpf_sizes, start, time);
}

static bool look_up(struct running_kernel *kernel, const struct kernel_view *view, uint64_t address,
                    uint64_t time, struct kernel_symbol *symbol)
{
    if (kernel->cached ? !kallsyms_index_find(mapped_bytes(kernel->cached), address, symbol)
                       : !kallsyms_find(kernel->listed, address, symbol))
        return false;
    if (kernel_symbol_is_in_module(symbol)) {
        const struct kernel_module *module = kernel_view_module(view, address);
        return module && kernel_module_is_named(module, symbol->module);
    }
    if (g_str_equal(symbol->module, BPF_MODULE))
        symbol->end = end_of_bpf_function(kernel, symbol->start, time);
    return address < symbol->end && !kernel_view_was_unloaded(view, address);
}

bool running_kernel_find(struct running_kernel *kernel, const struct kernel_view *view,
                         uint64_t address, uint64_t time, struct kernel_symbol *symbol)
{
    background_finish(&kernel->reader);
    const struct kernel_module *module = kernel_view_module(view, address);
    if (module && module->load_time > kernel->read_at)
        read_list(kernel);
    if (look_up(kernel, view, address, time, symbol))
        return true;
    // The cache has no BPF functions. Since some code never gets a name, try ever less often.
    if (g_get_monotonic_time() < kernel->reread_at)
        return false;
    read_list(kernel);
    kernel->reread_at = g_get_monotonic_time() + kernel->reread_interval;
    kernel->reread_interval *= 2;
    return look_up(kernel, view, address, time, symbol);
}
