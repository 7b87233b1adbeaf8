// SPDX-License-Identifier: GPL-3.0-or-later
// Reads the input as a kernel's file, and as each of the notes that describe kernel stacks.
#include "binaries/elf_file.h"
#include "binaries/kernel_file.h"
#include "perfdata/kernel_notes.h"
#include "process/kernel_history.h"
#include "stacks/kernel_stacks.h"
#include "unwind/tables/orc.h"

#define TEXT 0xffffffff9a000000

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static uint64_t locate(G_GNUC_UNUSED void *context, const char *section)
{
    return TEXT + 16 * (strlen(section) - strlen(".text"));
}

static void read_tables(const uint8_t *bytes, size_t size)
{
    OWNED_FD fd = file_from_bytes(bytes, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    OWNED(kernel_file) *file = NULL;
    error_free(kernel_file_open(path, &file));
    struct unspool_orc_options options = {sizeof options, "6.1.0", locate, NULL};
    struct unspool_orc *orc = file ? unspool_orc_open(file->elf, &options) : NULL;
    for (uint64_t address = TEXT - 8; orc && address < TEXT + 256; address += 8) {
        struct unspool_mapping mapping;
        if (unspool_orc_find(orc, address, &mapping)) {
            g_assert(mapping.start <= address && address < mapping.end);
            orc_find_rule(&(struct table_query){.orc_entry = mapping.orc_entry}, &(struct rule){0});
        }
    }
    unspool_orc_close(orc);
}

static void walk_copy(const struct kernel_view *view, struct cursor payload)
{
    OWNED(kernel_stacks) *stacks = kernel_stacks_new("/nonexistent", NULL);
    error_free(kernel_stacks_check(stacks, view));
    struct kernel_stack stack;
    if (!kernel_stack_parse(payload, &stack))
        return;
    uint64_t addresses[256];
    uint8_t methods[256];
    struct unspool_trace trace = {
        .addresses = addresses, .methods = methods, .capacity = G_N_ELEMENTS(addresses)};
    struct unspool_walker *walker = unspool_walker_new();
    enum unspool_stop stop;
    kernel_walk(stacks, view, walker, payload, stack.header.registers[KERNEL_IP], &trace, &stop);
    g_assert(trace.count > 0 && stop < UNSPOOL_STOP_COUNT);
    unspool_walker_free(walker);
}

static void walk_notes(struct cursor payload)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();
    note_append(stream, NOTE_KERNEL_LAYOUT, 0, payload.at,
                MIN(cursor_left(&payload), NOTE_PAYLOAD_MAX));
    struct cursor bytes = cursor_over(stream->data, stream->len);
    struct block block = {.references = 1};
    struct record layout;
    OWNED(recording) *recording = recording_new();
    struct kernel_history *history = kernel_history_new(recording);
    if (record_parse(&bytes, &block, &layout))
        kernel_history_apply(history, &layout);
    walk_copy(kernel_history_view(history), payload);
    kernel_history_free(history);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_tables(bytes, size);
    walk_notes(cursor_over(bytes, size));
    return 0;
}
