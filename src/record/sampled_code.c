// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/sampled_code.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/note.h"
#include "record/build_id_cache.h"
#include "record/jit_cache.h"
#include "symbols/kernel/map.h"
#include "symbols/kernel/running_kernel.h"

struct keeper {
    struct binaries *binaries;
    bool is_live, is_idle;
    struct file_keeper *files; // while recording
    struct jit_keeper *jit;
    uint64_t last_time; // of the records that were observed

    struct kernel_map *kernel;
    struct running_kernel *running_kernel; // while recording the kernel
    struct kallsyms *kallsyms;             // while converting
    bool has_met_kernel;
    struct idmap kernel_addresses; // that have their names
};

static bool samples_kernel(const struct recording *recording)
{
    VEC_FOREACH(event, &recording->events)
        if (!(*event)->attr.exclude_kernel)
            return true;
    return false;
}

struct keeper *keeper_new(const struct recording *recording, struct binaries *binaries)
{
    struct keeper *keeper = g_new0(struct keeper, 1);
    keeper->binaries = binaries;
    keeper->is_live = binaries_are_live(binaries);
    keeper->is_idle = recording->is_ours && !keeper->is_live; // it has its notes
    keeper->jit = jit_keeper_new();
    keeper->kernel = kernel_map_new(recording);
    if (keeper->is_live)
        keeper->files = file_keeper_new();
    if (keeper->is_live && samples_kernel(recording))
        keeper->running_kernel = running_kernel_new();
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    jit_keeper_free(keeper->jit);
    g_clear_pointer(&keeper->files, file_keeper_free);
    g_clear_pointer(&keeper->running_kernel, running_kernel_free);
    if (keeper->is_live)
        cache_trim();
    g_clear_pointer(&keeper->kallsyms, kallsyms_free);
    kernel_map_free(keeper->kernel);
    idmap_clear(&keeper->kernel_addresses);
    g_free(keeper);
}

void keeper_observe(struct keeper *keeper, const struct record *record)
{
    keeper->last_time = MAX(keeper->last_time, record->time);
    kernel_map_observe(keeper->kernel, record);
    jit_keeper_observe(keeper->jit, record);
}

static void meet_kernel(struct keeper *keeper, GByteArray *notes)
{
    keeper->has_met_kernel = true;
    OWNED_FD fd = -1;
    if (!keeper->is_live)
        keeper->kallsyms =
            kernel_map_open_kallsyms(keeper->kernel, binaries_symfs(keeper->binaries), NULL, &fd);
    struct build_id id = keeper->is_live ? running_kernel_build_id() : keeper->kernel->build_id;
    kernel_build_id_append_note(&id, notes);
}

static bool find_kernel_symbol(struct keeper *keeper, uint64_t address,
                               struct kernel_symbol *symbol)
{
    if (keeper->running_kernel)
        return running_kernel_find(keeper->running_kernel, address, symbol);
    return kernel_map_find_listed(keeper->kernel, keeper->kallsyms, address, symbol);
}

static void keep_kernel_symbol(struct keeper *keeper, uint64_t address, GByteArray *notes)
{
    if (idmap_find(&keeper->kernel_addresses, address, 0) != NO_ID)
        return;
    if (!keeper->has_met_kernel)
        meet_kernel(keeper, notes);
    struct kernel_symbol symbol;
    if (kernel_map_find_symbol(keeper->kernel, address) == NO_ID) {
        if (!find_kernel_symbol(keeper, address, &symbol))
            return;
        kernel_map_add_symbol(keeper->kernel, symbol);
        kernel_symbol_append_note(&symbol, notes);
    }
    idmap_intern(&keeper->kernel_addresses, address, 0, 0);
}

static void keep_binary(struct keeper *keeper, struct binary *binary, GByteArray *notes)
{
    if (!binary_claim(binary))
        return;
    g_autoptr(GByteArray) payload = g_byte_array_new();
    if (binary_write_vdso_note(binary, payload))
        note_append(notes, NOTE_VDSO, 0, payload->data, payload->len);
    else if (binary_write_file_note(binary, payload))
        note_append(notes, NOTE_FILE, 0, payload->data, payload->len);
    if (keeper->is_live && !binary_is_vdso(binary))
        file_keeper_add(keeper->files, binary);
    else
        binary_release(binary);
}

void keeper_sample(struct keeper *keeper, const struct task *task, const uint64_t *addresses,
                   size_t count, size_t kernel_count, GByteArray *notes)
{
    if (keeper->is_idle)
        return;
    for (size_t i = 0; i < kernel_count; i++)
        keep_kernel_symbol(keeper, addresses[i], notes);
    const struct mapping *mapping = NULL;
    for (size_t i = kernel_count; i < count; i++) {
        if (mapping && addresses[i] >= mapping->start && addresses[i] < mapping->end)
            continue;
        mapping = space_find(task->space, addresses[i]);
        if (mapping && !mapping_is_generated(mapping))
            keep_binary(keeper, mapping->binary, notes);
        // The note must be read after the record that started its process, and before the sample.
        else if (mapping && keeper->is_live)
            jit_keeper_follow(keeper->jit, task->process, keeper->last_time, notes);
    }
}

void keeper_flush(struct keeper *keeper)
{
    jit_keeper_flush(keeper->jit);
}
