// SPDX-License-Identifier: GPL-3.0-or-later
// The payloads of the notes that describe the kernel.
#pragma once

#include "perfdata/note.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define BPF_MODULE "[bpf]"

struct kernel_symbol {
    uint64_t start, end;
    const char *name;
    const char *module; // as in "[ext4]"; empty for the kernel itself
};

// The kernel also lists the code that it generates as if that were in modules.
bool kernel_symbol_is_in_module(const struct kernel_symbol *symbol);

// NOTE_KERNEL_SYMBOLS is either u64 start, u64 end, string name and string module; or a u64 of 0
// and the kernel's build id. An empty name says that the code there has gone.
void kernel_symbol_append_note(const struct kernel_symbol *symbol, uint64_t time,
                               GByteArray *stream);
void kernel_build_id_append_note(const struct build_id *id, GByteArray *stream);
// Each is false for the other form. The strings point into the payload.
bool kernel_symbol_parse(struct cursor payload, struct kernel_symbol *symbol);
bool kernel_build_id_parse(struct cursor payload, struct build_id *id);

// The rest is written by `record --kernel-stack copy`.

struct kernel_section {
    uint64_t address;
    char *name;
};

// NOTE_KERNEL_LAYOUT: where the kernel or one module was loaded. The kernel's note starts a list,
// which replaces any earlier one.
//   u64 start, u64 end, u8 size of the build id, 20 bytes for it, string release, string module,
//   and then (u64 address, string section) to the end.
struct kernel_image {
    uint64_t start, end;
    struct build_id build_id;
    char *release;
    char *module; // empty for the kernel itself
    VEC(struct kernel_section) sections;
};

void kernel_image_append_note(const struct kernel_image *image, uint64_t time, GByteArray *stream);
// NULL if the payload is damaged.
struct kernel_image *kernel_image_parse(struct cursor payload);
void kernel_image_free(struct kernel_image *image);
DEFINE_OWNED(kernel_image)

// The order of x86-64's struct pt_regs.
enum kernel_register {
    KERNEL_R13 = 2,
    KERNEL_BP = 4,
    KERNEL_R10 = 7,
    KERNEL_AX = 10,
    KERNEL_DX = 12,
    KERNEL_DI = 14,
    KERNEL_IP = 16,
    KERNEL_CS,
    KERNEL_FLAGS,
    KERNEL_SP,
    KERNEL_REGISTER_COUNT = 21,
};

// NOTE_KERNEL_STACK: this header, the bytes of the stack, those of the task's stack if the first
// is the interrupt stack, and then (u64 address, u64 ORC entry) to the end. Those pairs spare a
// reader the kernel's files; an entry of 0 marks generated code.
struct kernel_stack_header {
    uint64_t registers[KERNEL_REGISTER_COUNT];
    uint64_t task_stack_address;
    uint32_t stack_size, task_stack_size;
};

struct kernel_stack {
    struct kernel_stack_header header;
    const uint8_t *stack, *task_stack;
    size_t size; // of all but the pairs
    struct cursor entries;
};

// False if the payload is damaged.
bool kernel_stack_parse(struct cursor payload, struct kernel_stack *stack);
