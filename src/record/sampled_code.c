// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/sampled_code.h"

#include "binaries/cache.h"
#include "binaries/notes.h"
#include "perfdata/note.h"
#include "process/data_space.h"
#include "record/build_id_cache.h"
#include "record/jit_cache.h"
#include "record/kernel_symbols.h"

struct sampled_code {
    struct binaries *binaries;
    bool is_live, is_idle;
    struct build_id_cache *files; // while recording
    struct jit_cache *jit;
    uint64_t last_time; // of the records that were observed

    struct kernel_symbols *kernel;
};

struct sampled_code *sampled_code_new(const struct recording *recording, struct binaries *binaries)
{
    struct sampled_code *code = g_new0(struct sampled_code, 1);
    code->binaries = binaries;
    code->is_live = binaries_are_live(binaries);
    code->is_idle = recording->is_ours && !code->is_live; // it has its notes
    code->jit = jit_cache_new();
    code->kernel = kernel_symbols_new(recording, code->is_live, binaries_symfs(binaries));
    if (code->is_live)
        code->files = build_id_cache_new();
    return code;
}

void sampled_code_free(struct sampled_code *code)
{
    jit_cache_free(code->jit);
    g_clear_pointer(&code->files, build_id_cache_free);
    kernel_symbols_free(code->kernel);
    if (code->is_live)
        cache_trim();
    g_free(code);
}

void sampled_code_observe(struct sampled_code *code, const struct record *record,
                          const struct task *task)
{
    code->last_time = MAX(code->last_time, record->time);
    kernel_symbols_observe(code->kernel, record);
    if (code->is_live && task->process)
        jit_cache_observe(code->jit, task->process, record);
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

// Which of the files holds the variable, if any, is found out when the recording is read.
static void keep_variables(struct sampled_code *code, struct neighbours files, GByteArray *notes)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files.items); i++) {
        if (files.items[i])
            keep_binary(code, files.items[i]->binary, notes);
    }
}

void sampled_code_keep(struct sampled_code *code, const struct unwound *unwound, GByteArray *notes)
{
    if (code->is_idle)
        return;
    const struct task *task = &unwound->task;
    const struct chain *chain = &unwound->chain;
    const uint64_t *addresses = chain->addresses;
    for (size_t i = 0; i < chain->kernel_count; i++) {
        if (chain->methods[i] != UNSPOOL_METHOD_GAP)
            kernel_symbols_note(code->kernel, addresses[i], unwound->sample.time, notes);
    }

    const struct mapping *mapping = NULL;
    for (size_t i = chain->kernel_count; i < chain->count; i++) {
        if (mapping && addresses[i] >= mapping->start && addresses[i] < mapping->end)
            continue;
        mapping = space_find(task->space, addresses[i]);
        if (mapping && !mapping_is_generated(mapping))
            keep_binary(code, mapping->binary, notes);
        // The note must be read after the record that started its process, and before the sample.
        else if (mapping && code->is_live)
            jit_cache_follow(code->jit, task->process, code->last_time, notes);
    }
    if (unwound->sample.address)
        keep_variables(code, files_around(task->space, unwound->sample.address), notes);
}

void sampled_code_flush(struct sampled_code *code)
{
    jit_cache_flush(code->jit);
}
