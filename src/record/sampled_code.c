// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/sampled_code.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/note.h"
#include "record/build_id_cache.h"
#include "record/jit_cache.h"
#include "symbols/kernel/map.h"
#include "symbols/kernel/running_kernel.h"
#include "binaries/notes.h"

struct sampled_code {
    struct binaries *binaries;
    bool is_live, is_idle;
    struct build_id_cache *files; // while recording
    struct jit_cache *jit;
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

struct sampled_code *sampled_code_new(const struct recording *recording, struct binaries *binaries)
{
    struct sampled_code *code = g_new0(struct sampled_code, 1);
    code->binaries = binaries;
    code->is_live = binaries_are_live(binaries);
    code->is_idle = recording->is_ours && !code->is_live; // it has its notes
    code->jit = jit_cache_new();
    code->kernel = kernel_map_new(recording);
    if (code->is_live)
        code->files = build_id_cache_new();
    if (code->is_live && samples_kernel(recording))
        code->running_kernel = running_kernel_new();
    return code;
}

void sampled_code_free(struct sampled_code *code)
{
    jit_cache_free(code->jit);
    g_clear_pointer(&code->files, build_id_cache_free);
    g_clear_pointer(&code->running_kernel, running_kernel_free);
    if (code->is_live)
        cache_trim();
    g_clear_pointer(&code->kallsyms, kallsyms_free);
    kernel_map_free(code->kernel);
    idmap_clear(&code->kernel_addresses);
    g_free(code);
}

void sampled_code_observe(struct sampled_code *code, const struct record *record)
{
    code->last_time = MAX(code->last_time, record->time);
    kernel_map_observe(code->kernel, record);
    jit_cache_observe(code->jit, record);
}

static void meet_kernel(struct sampled_code *code, GByteArray *notes)
{
    code->has_met_kernel = true;
    OWNED_FD fd = -1;
    if (!code->is_live)
        code->kallsyms =
            kernel_map_open_kallsyms(code->kernel, binaries_symfs(code->binaries), NULL, &fd);
    struct build_id id = code->is_live ? running_kernel_build_id() : code->kernel->build_id;
    kernel_build_id_append_note(&id, notes);
}

static bool find_kernel_symbol(struct sampled_code *code, uint64_t address,
                               struct kernel_symbol *symbol)
{
    if (code->running_kernel)
        return running_kernel_find(code->running_kernel, address, symbol);
    return kernel_map_find_listed(code->kernel, code->kallsyms, address, symbol);
}

static void keep_kernel_symbol(struct sampled_code *code, uint64_t address, GByteArray *notes)
{
    if (idmap_find(&code->kernel_addresses, address, 0) != NO_ID)
        return;
    if (!code->has_met_kernel)
        meet_kernel(code, notes);
    struct kernel_symbol symbol;
    if (kernel_map_find_symbol(code->kernel, address) == NO_ID) {
        if (!find_kernel_symbol(code, address, &symbol))
            return;
        kernel_map_add_symbol(code->kernel, symbol);
        kernel_symbol_append_note(&symbol, notes);
    }
    idmap_intern(&code->kernel_addresses, address, 0, 0);
}

static void keep_binary(struct sampled_code *code, struct binary *binary, GByteArray *notes)
{
    if (!binary_claim(binary))
        return;
    g_autoptr(GByteArray) payload = g_byte_array_new();
    if (binary_write_vdso_note(binary, payload))
        note_append(notes, NOTE_VDSO, 0, payload->data, payload->len);
    else if (binary_write_file_note(binary, payload))
        note_append(notes, NOTE_FILE, 0, payload->data, payload->len);
    if (code->is_live && !binary_is_vdso(binary))
        build_id_cache_add(code->files, binary);
    else
        binary_release(binary);
}

void sampled_code_sample(struct sampled_code *code, const struct task *task,
                         const uint64_t *addresses, size_t count, size_t kernel_count,
                         GByteArray *notes)
{
    if (code->is_idle)
        return;
    for (size_t i = 0; i < kernel_count; i++)
        keep_kernel_symbol(code, addresses[i], notes);
    const struct mapping *mapping = NULL;
    for (size_t i = kernel_count; i < count; i++) {
        if (mapping && addresses[i] >= mapping->start && addresses[i] < mapping->end)
            continue;
        mapping = space_find(task->space, addresses[i]);
        if (mapping && !mapping_is_generated(mapping))
            keep_binary(code, mapping->binary, notes);
        // The note must be read after the record that started its process, and before the sample.
        else if (mapping && code->is_live)
            jit_cache_follow(code->jit, task->process, code->last_time, notes);
    }
}

void sampled_code_flush(struct sampled_code *code)
{
    jit_cache_flush(code->jit);
}
