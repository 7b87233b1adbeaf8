// SPDX-License-Identifier: GPL-3.0-or-later
// A made-up process for tests of the unwinder: one small ELF file built in memory, a mapping of
// generated code, a mapping whose file is missing, and a stack.
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/arch/registers.h"
#include "unwind/dwarf_codes.h"
#include "unwind/walk/walk.h"

#include <libelf.h>
#include <stdlib.h>

enum {
    // Offsets in the file, which are also its link-time addresses.
    TOY_HEADER = 0x200,
    TOY_CODE = 0x1000,
    TOY_FRAMES = 0x2000,
    TOY_FILE_SIZE = 0x6000,
    // Addresses in the process.
    TOY_BASE = 0x400000,
    TOY_GENERATED = 0x700000,
    TOY_MISSING = 0x800000,
    TOY_STACK = 0x7f000000,

    TOY_FUNCTION_SIZE = 0x40,
    TOY_STACK_SIZE = 0x1000,
    TOY_MAX_FRAMES = 128,
};

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

struct toy {
    const struct arch *arch;
    _Alignas(8) uint8_t file[TOY_FILE_SIZE];
    size_t frames_end;
    uint64_t next_function, entry;
    Elf *elf;
    struct unspool_module *module;
    struct unspool_walker *walker;
    struct unspool_space space;
    struct unspool_sample sample;
    struct unspool_piece pieces[4];
    uint8_t stack[TOY_STACK_SIZE];
    uint64_t addresses[TOY_MAX_FRAMES];
    uint8_t methods[TOY_MAX_FRAMES];
    uint64_t stack_pointers[TOY_MAX_FRAMES];
    struct unspool_trace trace;
};

static inline bool toy_find_mapping(void *context, uint64_t address, struct unspool_mapping *result)
{
    const struct toy *toy = context;
    const struct unspool_mapping mappings[] = {
        {.start = TOY_BASE + TOY_CODE,
         .end = TOY_BASE + TOY_FRAMES,
         .offset = TOY_CODE,
         .module = toy->module},
        {.start = TOY_GENERATED, .end = TOY_GENERATED + 0x1000, .absence = UNSPOOL_STOP_NO_INFO},
        {.start = TOY_MISSING, .end = TOY_MISSING + 0x1000, .absence = UNSPOOL_STOP_FILE_MISSING},
    };
    for (size_t i = 0; i < sizeof mappings / sizeof *mappings; i++) {
        *result = mappings[i];
        if (address >= result->start && address < result->end)
            return true;
    }
    return false;
}

static inline void toy_set_register(struct toy *toy, unsigned number, uint64_t value)
{
    toy->sample.registers[number] = value;
    toy->sample.known_registers |= 1U << number;
}

// Makes it the sample's last piece.
static inline void toy_set_piece(struct toy *toy, size_t index, enum unspool_piece_kind kind,
                                 uint64_t address, const void *bytes, size_t size)
{
    toy->pieces[index] = (struct unspool_piece){kind, address, bytes, size};
    toy->sample.pieces = toy->pieces;
    toy->sample.piece_count = index + 1;
}

static inline struct toy *toy_new(enum unspool_arch arch)
{
    struct toy *toy = calloc(1, sizeof *toy);
    toy->arch = arch_by_id(arch);
    toy->frames_end = TOY_FRAMES;
    toy->next_function = TOY_CODE;
    toy->walker = unspool_walker_new();
    toy->space = (struct unspool_space){sizeof toy->space, 1, toy_find_mapping, .context = toy};
    toy->sample = (struct unspool_sample){.size = sizeof toy->sample,
                                          .arch = arch,
                                          .stack = toy->stack,
                                          .stack_size = TOY_STACK_SIZE};
    toy->trace = (struct unspool_trace){
        .addresses = toy->addresses, .methods = toy->methods, .capacity = TOY_MAX_FRAMES};
    toy_set_register(toy, toy->arch->sp, TOY_STACK);
    toy_set_register(toy, toy->arch->fp, 0);
    // Code that no test has written is invalid: int3 on x86, udf on aarch64.
    memset(toy->file + TOY_CODE, arch == UNSPOOL_ARCH_AARCH64 ? 0 : 0xcc, TOY_FRAMES - TOY_CODE);
    // An .eh_frame_hdr that only says where .eh_frame is.
    const uint8_t header[] = {1, DW_EH_PE_udata2, 0xff, 0xff, TOY_FRAMES & 0xff, TOY_FRAMES >> 8};
    memcpy(toy->file + TOY_HEADER, header, sizeof header);
    return toy;
}

static inline void toy_free(struct toy *toy)
{
    unspool_walker_free(toy->walker);
    unspool_module_close(toy->module);
    elf_end(toy->elf);
    free(toy);
}

static inline void toy_append(struct toy *toy, const void *bytes, size_t size)
{
    memcpy(toy->file + toy->frames_end, bytes, size);
    toy->frames_end += size;
}

// Adds a function that has no CFI, and returns its address in the process.
static inline uint64_t toy_add_code(struct toy *toy, const void *code, size_t size)
{
    memcpy(toy->file + toy->next_function, code, size);
    toy->next_function += TOY_FUNCTION_SIZE;
    return TOY_BASE + toy->next_function - TOY_FUNCTION_SIZE;
}

// Its CIE is the one that compilers write for the architecture, with a code alignment of 1.
static inline uint64_t toy_add_frame(struct toy *toy, bool is_signal, const uint8_t *cfi,
                                     size_t size)
{
    const struct arch *arch = toy->arch;
    bool pushes = !arch->link_register_bit;
    uint8_t column = pushes ? arch->ip : AARCH64_LR;
    // The letter that stands in for 'S' keeps all CIEs at one length: 'B' is aarch64's own.
    uint8_t letter = is_signal ? 'S' : pushes ? 'L' : 'B';
    const uint8_t cie[] = {
        0,
        0,
        0,
        0,
        1,
        'z',
        'R',
        letter,
        0, // id, version, augmentation
        1,
        0x80 - arch->word_size,
        column,
        2,
        DW_EH_PE_udata4,
        0xff, // alignments, column, its data
        DW_CFA_def_cfa,
        arch->sp,
        pushes ? arch->word_size : 0,
        pushes ? DW_CFA_offset + column : DW_CFA_nop,
        pushes,
    };
    toy_append(toy, &(uint32_t){sizeof cie}, sizeof(uint32_t));
    toy_append(toy, cie, sizeof cie);
    uint32_t fde[] = {13 + size, sizeof cie + 8, toy->next_function, TOY_FUNCTION_SIZE};
    toy_append(toy, fde, sizeof fde);
    toy_append(toy, BYTES(0)); // no augmentation data
    toy_append(toy, cfi, size);
    return toy_add_code(toy, "", 0);
}

static inline uint64_t toy_add_function(struct toy *toy, const uint8_t *cfi, size_t size)
{
    return toy_add_frame(toy, false, cfi, size);
}

static inline uint64_t toy_add_root(struct toy *toy)
{
    uint8_t column = toy->arch->link_register_bit ? AARCH64_LR : toy->arch->ip;
    return toy_add_function(toy, BYTES(DW_CFA_undefined, column));
}

// Puts an indirect call just before the address, and returns that.
static inline uint64_t toy_call_before(struct toy *toy, uint64_t return_address)
{
    const uint8_t x86[] = {0x90, 0x90, 0xff, 0xd0}, aarch64[] = {0, 0, 0x3f, 0xd6};
    memcpy(&toy->file[return_address - 4 - TOY_BASE], toy->arch->link_register_bit ? aarch64 : x86,
           4);
    return return_address;
}

static inline uint64_t toy_call_in(struct toy *toy, uint64_t function)
{
    return toy_call_before(toy, function + 0x24);
}

static inline void toy_store(struct toy *toy, size_t offset, uint64_t word)
{
    memcpy(toy->stack + offset, &word, toy->arch->word_size);
}

#define TOY_WRITE_HEADERS(toy, bits, machine)                                           \
    do {                                                                                \
        Elf##bits##_Ehdr header = {                                                     \
            .e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT},  \
            .e_type = ET_EXEC,                                                          \
            .e_machine = (machine),                                                     \
            .e_version = EV_CURRENT,                                                    \
            .e_entry = (toy)->entry,                                                    \
            .e_phoff = sizeof header,                                                   \
            .e_ehsize = sizeof header,                                                  \
            .e_phentsize = sizeof(Elf##bits##_Phdr),                                    \
            .e_phnum = 2};                                                              \
        Elf##bits##_Phdr segments[] = {                                                 \
            {.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = (toy)->frames_end}, \
            {.p_type = PT_GNU_EH_FRAME,                                                 \
             .p_offset = TOY_HEADER,                                                    \
             .p_vaddr = TOY_HEADER,                                                     \
             .p_filesz = TOY_CODE - TOY_HEADER}};                                       \
        memcpy((toy)->file, &header, sizeof header);                                    \
        memcpy((toy)->file + sizeof header, segments, sizeof segments);                 \
    } while (0)

// The file must not change after this.
static inline void toy_open(struct toy *toy)
{
    if (toy->arch == &arch_x86)
        TOY_WRITE_HEADERS(toy, 32, EM_386);
    else
        TOY_WRITE_HEADERS(toy, 64, toy->arch == &arch_x86_64 ? EM_X86_64 : EM_AARCH64);
    elf_version(EV_CURRENT);
    toy->elf = elf_memory((char *)toy->file, toy->frames_end);
    toy->module = unspool_module_open(toy->elf, NULL);
}

static inline bool toy_trace_is(const struct toy *toy, const struct unspool_trace *expected)
{
    const struct unspool_trace *trace = &toy->trace;
    size_t count = expected->count;
    return trace->count == count &&
           memcmp(trace->addresses, expected->addresses, count * sizeof(uint64_t)) == 0 &&
           memcmp(trace->methods, expected->methods, count) == 0;
}

// Walks with the general path alone, and then with the cache warm, without stack pointers and with
// them. If the three differ, the result is UNSPOOL_STOP_COUNT.
static inline enum unspool_stop toy_walk(struct toy *toy, uint64_t ip)
{
    if (!toy->module)
        toy_open(toy);
    toy->sample.ip = ip;
    uint64_t addresses[TOY_MAX_FRAMES], stack_pointers[TOY_MAX_FRAMES];
    uint8_t methods[TOY_MAX_FRAMES];
    struct unspool_trace general = {addresses, methods, toy->trace.capacity, 0};
    enum unspool_stop stop =
        walk_without_fast_path(toy->walker, &toy->space, &toy->sample, &general, stack_pointers);
    memset(toy->stack_pointers, 0xff, sizeof toy->stack_pointers);
    bool is_same =
        unspool_walk(toy->walker, &toy->space, &toy->sample, &toy->trace) == stop &&
        toy_trace_is(toy, &general) &&
        unspool_walk_with_sp(toy->walker, &toy->space, &toy->sample, &toy->trace,
                             toy->stack_pointers) == stop &&
        toy_trace_is(toy, &general) &&
        memcmp(toy->stack_pointers, stack_pointers, general.count * sizeof(uint64_t)) == 0;
    return is_same ? stop : UNSPOOL_STOP_COUNT;
}
