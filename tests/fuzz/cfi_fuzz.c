// SPDX-License-Identifier: GPL-3.0-or-later
// Walks a made-up stack through made-up tables and code, by the fast path and by the general one.
// The input is a byte of options, and then six pieces that each follow a 16-bit size.
#include "tests/unit/toy_process.h"
#include "unwind/tables/cfi/cfi.h"
#include "unwind/tables/go.h"

struct generated {
    struct unspool_code code;
    struct unspool_code_cfi cfi;
};

static bool find_code(void *context, __attribute__((unused)) uint64_t address,
                      struct unspool_code *code)
{
    *code = ((const struct generated *)context)->code;
    return true;
}

static bool find_cfi(void *context, __attribute__((unused)) uint64_t address,
                     struct unspool_code_cfi *cfi)
{
    *cfi = ((const struct generated *)context)->cfi;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t take_piece(struct cursor *input, uint8_t *to, size_t room)
{
    size_t size = cursor_u16(input) % (room + 1);
    size = size < cursor_left(input) ? size : cursor_left(input);
    cursor_copy(input, to, size);
    return size;
}

// The table in a block of its own, where the sanitizer sees a read of even one byte too many.
static void read_table(const struct toy *toy, bool is_debug_frame)
{
    size_t size = toy->frames_end - TOY_FRAMES;
    uint8_t *bytes = malloc(size ? size : 1);
    memcpy(bytes, toy->file + TOY_FRAMES, size);
    struct cfi_table table = {
        .arch = toy->arch, .section = {bytes, TOY_FRAMES, size}, .is_debug_frame = is_debug_frame};
    cfi_table_index(&table, &(struct region){0});
    struct go_table go = {0};
    go_table_read(&go, table.section, table.section);
    const struct code code = {TOY_CODE, cursor_over(toy->file + TOY_CODE, 0x100),
                              .word_size = toy->arch->word_size};
    for (uint64_t address = TOY_CODE; address < TOY_CODE + 0x100; address += 0x3b) {
        struct rule rule = {0};
        struct fde fde;
        if (cfi_find_fde(&table, address, &fde) == TABLE_FOUND)
            cfi_run(&table, &fde, address, &rule);
        go_table_find_rule(&go, toy->arch, &code, address, &rule);
    }
    cfi_table_clear(&table);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t options = cursor_u8(&input);
    struct toy *toy = toy_new((options & 3) % 3);
    toy->frames_end += take_piece(&input, toy->file + TOY_FRAMES, TOY_FILE_SIZE - TOY_FRAMES);
    take_piece(&input, toy->file + TOY_HEADER, TOY_CODE - TOY_HEADER);
    take_piece(&input, toy->file + TOY_CODE, TOY_FRAMES - TOY_CODE);
    uint8_t words[TOY_STACK_SIZE];
    toy->sample.stack_size = take_piece(&input, words, sizeof words);
    uint8_t *stack = malloc(toy->sample.stack_size ? toy->sample.stack_size : 1);
    toy->sample.stack = memcpy(stack, words, toy->sample.stack_size);
    take_piece(&input, (uint8_t *)toy->sample.registers, sizeof toy->sample.registers);
    toy->sample.known_registers = UINT32_MAX;
    toy->entry = options & 4 ? TOY_CODE : 0;

    read_table(toy, options & 8);
    for (uint64_t offset = 0; offset < 0x100; offset += 0x44)
        if (toy_walk(toy, TOY_BASE + TOY_CODE + offset) == UNSPOOL_STOP_COUNT)
            abort();
    // A precise event: alone, and with an interrupt nearby.
    toy->sample.event_ip = TOY_BASE + TOY_CODE;
    for (int has_both = 0; has_both <= 1; has_both++) {
        toy->sample.interrupt_ip = has_both ? toy->sample.event_ip + options : 0;
        if (toy_walk(toy, toy->sample.event_ip) == UNSPOOL_STOP_COUNT)
            abort();
    }
    toy->sample.event_ip = toy->sample.interrupt_ip = 0;
    uint8_t code[64];
    size_t code_size = take_piece(&input, code, sizeof code);
    toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED, code, code_size);
    toy->sample.generated_frames = options >> 4 & 3;
    if (toy_walk(toy, TOY_GENERATED) == UNSPOOL_STOP_COUNT)
        abort();
    toy->sample.piece_count = 0;
    toy->sample.find_code = find_code;
    toy->sample.find_code_cfi = find_cfi;
    toy->sample.code_context = &(struct generated){
        {TOY_GENERATED, code, code_size, .id = 2, .may_be_newer = code_size % 2},
        {TOY_GENERATED, toy->file + TOY_FRAMES, toy->frames_end - TOY_FRAMES}};
    if (toy_walk(toy, TOY_GENERATED) == UNSPOOL_STOP_COUNT)
        abort();
    // The same bytes again as two more pieces, at addresses that the registers supply.
    for (size_t i = 1; i <= 2; i++)
        toy_set_piece(toy, i, UNSPOOL_PIECE_STACK, toy->sample.registers[i], stack,
                      toy->sample.stack_size);
    if (toy_walk(toy, TOY_BASE + TOY_CODE) == UNSPOOL_STOP_COUNT)
        abort();
    free(stack);
    toy_free(toy);
    return 0;
}
