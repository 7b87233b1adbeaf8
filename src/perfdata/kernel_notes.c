// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/kernel_notes.h"

#include "base/bytes.h"

enum {
    SYMBOL_NOTE_MAX = 2048 // four times the kernel's limit for a name
};

bool kernel_symbol_is_in_module(const struct kernel_symbol *symbol)
{
    return symbol->module[0] && !g_str_equal(symbol->module, BPF_MODULE) &&
           !g_str_has_prefix(symbol->module, "[__builtin__");
}

void kernel_symbol_append_note(const struct kernel_symbol *symbol, uint64_t time,
                               GByteArray *stream)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    bytes_put_u64(payload, symbol->start);
    bytes_put_u64(payload, symbol->end);
    bytes_put_string(payload, symbol->name);
    bytes_put_string(payload, symbol->module);
    if (payload->len <= SYMBOL_NOTE_MAX)
        note_append(stream, NOTE_KERNEL_SYMBOLS, time, payload->data, payload->len);
}

void kernel_build_id_append_note(const struct build_id *id, GByteArray *stream)
{
    uint8_t payload[8 + BUILD_ID_MAX] = {0};
    memcpy(payload + 8, id->bytes, id->size);
    note_append(stream, NOTE_KERNEL_SYMBOLS, 0, payload, 8 + id->size);
}

bool kernel_symbol_parse(struct cursor payload, struct kernel_symbol *symbol)
{
    symbol->start = cursor_u64(&payload);
    symbol->end = cursor_u64(&payload);
    symbol->name = cursor_string(&payload);
    symbol->module = cursor_string(&payload);
    return symbol->start && !payload.failed;
}

bool kernel_build_id_parse(struct cursor payload, struct build_id *id)
{
    if (cursor_u64(&payload))
        return false;
    *id = build_id_from(payload.at, cursor_left(&payload));
    return true;
}

void kernel_image_append_note(const struct kernel_image *image, uint64_t time, GByteArray *stream)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    bytes_put_u64(payload, image->start);
    bytes_put_u64(payload, image->end);
    bytes_put(payload, &image->build_id.size, 1);
    bytes_put(payload, image->build_id.bytes, BUILD_ID_MAX);
    bytes_put_string(payload, image->release);
    bytes_put_string(payload, image->module);
    VEC_FOREACH(section, &image->sections) {
        if (payload->len + sizeof section->address + strlen(section->name) >= NOTE_PAYLOAD_MAX)
            break;
        bytes_put_u64(payload, section->address);
        bytes_put_string(payload, section->name);
    }
    note_append(stream, NOTE_KERNEL_LAYOUT, time, payload->data, payload->len);
}

struct kernel_image *kernel_image_parse(struct cursor payload)
{
    OWNED(kernel_image) *image = g_new0(struct kernel_image, 1);
    image->start = cursor_u64(&payload);
    image->end = cursor_u64(&payload);
    uint8_t id_size = cursor_u8(&payload), id[BUILD_ID_MAX];
    cursor_copy(&payload, id, sizeof id);
    image->build_id = build_id_from(id, id_size);
    image->release = g_strdup(cursor_string(&payload));
    image->module = g_strdup(cursor_string(&payload));
    while (cursor_left(&payload)) {
        uint64_t address = cursor_u64(&payload);
        vec_push(&image->sections,
                 (struct kernel_section){address, g_strdup(cursor_string(&payload))});
    }
    return payload.failed ? NULL : g_steal_pointer(&image);
}

void kernel_image_free(struct kernel_image *image)
{
    VEC_FOREACH(section, &image->sections)
        g_free(section->name);
    vec_free(&image->sections);
    g_free(image->release);
    g_free(image->module);
    g_free(image);
}

bool kernel_stack_parse(struct cursor payload, struct kernel_stack *stack)
{
    size_t total = cursor_left(&payload);
    cursor_copy(&payload, &stack->header, sizeof stack->header);
    stack->stack = cursor_take(&payload, stack->header.stack_size);
    stack->task_stack = cursor_take(&payload, stack->header.task_stack_size);
    stack->size = total - cursor_left(&payload);
    stack->entries = payload;
    return !payload.failed;
}
