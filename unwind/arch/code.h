// SPDX-License-Identifier: LGPL-3.0-or-later
// A run of machine code, and what can be said of an instruction in any instruction set.
#pragma once

#include "unwind/cursor.h"

// Supplies code that lies in many pieces, as generated code does.
struct code_reader {
    // At least an instruction's worth, where there is that much. Valid until the next call.
    struct cursor (*read)(struct code_reader *reader, uint64_t address);
};

// The kinds of result that an analysis keeps for each address.
enum finding {
    FINDING_RETURN,
    FINDING_JUMP,
    FINDING_CALLEE, // and one more for each level of calls
};

// What an analysis can ask of the file in which its code lies.
struct code_file {
    // Keep what took long to work out. It may be forgotten, so it must not change any answer.
    bool (*recall)(void *context, enum finding kind, uint64_t address, void *result, size_t size);
    void (*remember)(void *context, enum finding kind, uint64_t address, const void *result,
                     size_t size);
    struct cursor (*constants_at)(void *context, uint64_t address);
    void *context;
    unsigned fuel; // for work whose result is kept, in instructions
};

struct code {
    uint64_t address; // of the first byte
    struct cursor bytes;
    uint8_t word_size;
    bool aligns_all_calls;      // even those of leaves, so an analysis need not read any callee
    struct code_reader *reader; // if set, it stands in for the address and the bytes
    struct code_file *file;     // may be NULL
};

static inline bool code_contains(const struct code *code, uint64_t address)
{
    if (__builtin_expect(code->reader != NULL, 0)) {
        struct cursor bytes = code->reader->read(code->reader, address);
        return cursor_left(&bytes);
    }
    return address - code->address < cursor_left(&code->bytes);
}

// The bytes from `address` on; none if it lies outside.
static inline struct cursor code_from(const struct code *code, uint64_t address)
{
    if (__builtin_expect(code->reader != NULL, 0))
        return code->reader->read(code->reader, address);
    struct cursor bytes = code->bytes;
    cursor_take(&bytes, address - code->address);
    return bytes;
}

static inline bool code_recall(const struct code *code, enum finding kind, uint64_t address,
                               void *result, size_t size)
{
    return code->file && code->file->recall(code->file->context, kind, address, result, size);
}

// False once the fuel is gone. Without a file there is none to count, as no work is kept.
static inline bool code_spend(const struct code *code, unsigned amount)
{
    if (!code->file)
        return true;
    code->file->fuel -= amount < code->file->fuel ? amount : code->file->fuel;
    return code->file->fuel;
}

// What was found as the fuel ran out is not all that there is to find, so it is left out.
static inline void code_remember(const struct code *code, enum finding kind, uint64_t address,
                                 const void *result, size_t size)
{
    if (code->file && code->file->fuel)
        code->file->remember(code->file->context, kind, address, result, size);
}

static inline bool code_matches(const struct code *code, uint64_t address, const void *bytes,
                                size_t size)
{
    struct cursor rest = code_from(code, address);
    const uint8_t *found = cursor_take(&rest, size);
    return found && memcmp(found, bytes, size) == 0;
}

// Where control can go from one instruction.
struct flow {
    uint64_t next;   // the address after it
    uint64_t target; // if it has one
    bool is_call;
    bool is_jump; // conditional or not
    bool is_return;
    bool falls_through;
    bool has_target; // it is a direct call or jump
    bool is_padding; // such as assemblers put between functions
};

// Tells an analysis where a file's symbols say that the function at `address` starts. It is a
// callback so that the symbols are read only for an analysis that needs them.
struct function_starts {
    bool (*find)(void *context, uint64_t address, uint64_t *start);
    void *context;
    // The nearest address at or before it that compiled code calls or takes, from however far away.
    // It is slow, and may be NULL.
    bool (*find_entry)(void *context, uint64_t address, uint64_t *start);
};

enum xref_kind {
    XREF_CALL,
    XREF_JUMP,
    XREF_ADDRESS, // it is put in a register or in memory
    XREF_SLOT,    // a PLT stub loads its target from there
};

// An instruction at `from` mentions the address `to`.
struct xref {
    uint64_t from, to;
    enum xref_kind kind;
};

// Asks for the references from one range of addresses into another.
struct xref_search {
    uint64_t from_start, from_end, to_start, to_end;
    unsigned kinds;                                // a bit for each enum xref_kind
    bool has_absolute_addresses;                   // the file is not position-independent
    uint64_t global_offset_table;                  // from which 32-bit code may count; or 0
    bool (*is_wanted)(void *context, uint64_t to); // spares the decoding of others; may be NULL
    void (*visit)(void *context, struct xref xref);
    void *context;
};

static inline bool search_wants(const struct xref_search *search, enum xref_kind kind, uint64_t to)
{
    return search->kinds >> kind & 1 && to >= search->to_start && to < search->to_end &&
           (!search->is_wanted || search->is_wanted(search->context, to));
}

enum {
    NEAR_JUMP = 2048 // bytes
};

// Asks for all that may be a reference into a range: the jumps that are not near, and the addresses
// that are taken other than as absolute constants. It may get near jumps too.
struct mention_search {
    uint64_t to_start, to_end;
    bool is_near; // asks for the near jumps instead, and may get far ones too
    uint64_t got;
    void (*visit)(void *context, struct xref xref);
    void *context;
};

// As much of the range as the code has.
static inline struct code code_between(const struct code *code, uint64_t start, uint64_t end)
{
    struct code part = *code;
    if (start > code->address) {
        part.address = start;
        part.bytes = code_from(code, start);
    }
    uint64_t size = end > part.address ? end - part.address : 0;
    if (size < cursor_left(&part.bytes))
        part.bytes = cursor_split(&part.bytes, size);
    return part;
}

// Tells whether a word is a slot of the GOT that holds the address of data.
struct data_slots {
    bool (*holds_data)(void *context, uint64_t slot);
    void *context;
};
