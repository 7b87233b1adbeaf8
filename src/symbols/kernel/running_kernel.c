// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel takes longer to list its symbols than the rest of a short recording costs. So the
// cache keeps them for as long as this boot and these modules last.
#include "symbols/kernel/running_kernel.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "base/procfs.h"
#include "base/sysfs.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "symbols/kernel/kallsyms_index.h"

#include <inttypes.h>

#define CACHE_PART CACHE_DERIVED_PREFIX "kernel-symbols"

enum {
    REREAD_SHARE = 10 // of the recorder's time, one part at most
};

struct running_kernel {
    struct build_id key;
    GMappedFile *cached;     // or NULL, once the list has been read
    struct kallsyms *listed; // or NULL
    GHashTable *module_ids;  // by "[NAME]": the build ids of the modules that either describes
    struct background reader;
    uint64_t read_at;   // either of those is no older
    uint64_t reread_at; // for BPF functions, not before this
};

// Notes which builds of the modules are loaded. Returns a key that changes whenever a symbol may
// have moved, and is empty if that cannot be told.
static struct build_id survey_modules(struct running_kernel *kernel)
{
    g_hash_table_remove_all(kernel->module_ids);
    g_autofree char *boot = sysfs_read("/proc/sys/kernel/random/boot_id");
    if (!boot)
        return (struct build_id){0};
    g_autoptr(GString) facts = g_string_new(boot);
    CLEANUP(vec_cleanup) proc_modules modules = {0};
    proc_modules_read(&modules);
    VEC_FOREACH(module, &modules) {
        // A module that is being developed comes back under the same name, size and address.
        struct build_id id = running_module_build_id(module->name);
        g_hash_table_insert(kernel->module_ids, g_strdup_printf("[%s]", module->name),
                            g_memdup2(&id, sizeof id));
        g_string_append_printf(facts, "\n%s %" PRIu64 " %" PRIx64 " %s", module->name, module->size,
                               module->start, build_id_format(&id).text);
    }
    return digest_of(facts->str, facts->len);
}

// Returns the key of the modules as they are afterwards.
static struct build_id read_list(struct running_kernel *kernel)
{
    kernel->read_at = clock_now(CLOCK_MONOTONIC);
    OWNED_FD fd = file_open("/proc/kallsyms");
    g_clear_pointer(&kernel->cached, g_mapped_file_unref);
    g_clear_pointer(&kernel->listed, kallsyms_free);
    kernel->listed = kallsyms_read(fd, NULL);
    return survey_modules(kernel);
}

static void *read_list_into_cache(void *argument)
{
    struct running_kernel *kernel = argument;
    struct build_id key = read_list(kernel);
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
    kernel->module_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    kernel->key = survey_modules(kernel);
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
    g_hash_table_unref(kernel->module_ids);
    g_free(kernel);
}

// Another build may have taken the module's name and address before the list was read.
static bool lists_build_of(const struct running_kernel *kernel, const struct kernel_module *module)
{
    const struct build_id *listed = g_hash_table_lookup(kernel->module_ids, module->path);
    return !module->build_id.size || (listed && build_id_equal(listed, &module->build_id));
}

bool running_kernel_find(struct running_kernel *kernel, const struct kernel_module *module,
                         uint64_t address, struct kernel_symbol *symbol)
{
    background_finish(&kernel->reader);
    if (module && module->load_time > kernel->read_at)
        read_list(kernel);
    bool is_cached =
        kernel->cached && kallsyms_index_find(mapped_bytes(kernel->cached), address, symbol);
    if (kernel->cached && !is_cached)
        read_list(kernel);
    if (!is_cached && !kallsyms_find(kernel->listed, address, symbol))
        return false;
    if (kernel_symbol_is_in_module(symbol))
        return module && kernel_module_is_named(module, symbol->module) &&
               lists_build_of(kernel, module);
    return !g_str_equal(symbol->module, BPF_MODULE);
}

bool running_kernel_name_bpf(struct running_kernel *kernel, const struct bpf_function *function,
                             struct kernel_symbol *symbol)
{
    background_finish(&kernel->reader);
    // The cache has no BPF functions, and a program is listed only once it has been verified.
    for (int attempt = 0; attempt < 2; attempt++) {
        if (kernel->read_at >= function->load_time &&
            kallsyms_find(kernel->listed, function->start, symbol) &&
            symbol->start == function->start && g_str_equal(symbol->module, BPF_MODULE)) {
            symbol->end = function->end;
            return bpf_function_is_loaded(function); // or the list may have had its successor
        }
        if (attempt || clock_now(CLOCK_MONOTONIC) < kernel->reread_at)
            break;
        read_list(kernel);
        kernel->reread_at =
            kernel->read_at + REREAD_SHARE * (clock_now(CLOCK_MONOTONIC) - kernel->read_at);
    }
    return false;
}
