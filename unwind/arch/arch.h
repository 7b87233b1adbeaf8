// SPDX-License-Identifier: LGPL-3.0-or-later
// All that the unwinder knows of an instruction set is in one table, so the rest of it names no
// architecture, and every build unwinds all of them.
#pragma once

#include "unwind/arch/move.h"
#include "unwind/arch/signature.h"
#include "unwind/arch/branch.h"
#include "unwind/pc.h"
#include "unwind/rule.h"

// How far a function has got with entering an exception's handler.
enum throw_stage {
    THROW_NONE,
    THROW_OVERWRITING, // what its frame saved may be the handler's by now
    THROW_JUMPING,     // nothing of its caller is left
};

// Where an address lies in a function that may keep a frame pointer.
enum frame_side {
    SIDE_UNKNOWN,
    SIDE_STEADY,  // not known either, but as far as the code can be read, it leaves the stack alone
    SIDE_WITHIN,  // the code goes on to make a call, or to use the frame pointer
    SIDE_OUTSIDE, // the frame pointer is the caller's: not replaced yet, or restored already
    SIDE_LEAVING, // the same, if the indirect jump that lies ahead is a tail call, as it seems
};

// The jump by which a threaded interpreter goes on to its next operation.
struct dispatch {
    uint64_t address;
    int32_t sp_rise; // on the way there
    uint8_t pointer; // the DWARF number of the register through which it jumps
};

// Code that has pushed words of which its CFI knows nothing.
struct detour {
    uint64_t origin; // the rule here was right before the pushes
    uint32_t pushed; // bytes
};

// The entries of the kernel's ORC tables. All fields are required. Of an entry's 64 bits, the low
// 48 are as in the file, the next 8 hold the architecture's id, and the top 8 its format, which is
// not 0.
struct orc_operations {
    uint8_t entry_size;  // at most 6
    unsigned relocation; // the type of those in a module's .rela.orc_unwind_ip
    // Gives 0 for a format that is not known. `header` is NULL if there is no .orc_header.
    unsigned (*identify)(const uint8_t *header, size_t size, const char *release);
    // Whether the entry only says that nothing is known, as one does after each text section.
    bool (*is_gap)(uint64_t entry);
    // The entry as it applies to an interrupted address.
    uint64_t (*when_interrupted)(uint64_t entry);
    // Fills a zeroed rule. False if the entry is damaged.
    bool (*find_rule)(uint64_t entry, struct rule *rule);
    // Judges the word that an entry to the kernel saves after the interrupted address.
    bool (*is_user_mode)(uint64_t status);
};

// To add an architecture:
//
//  1. Add its id at the end of `enum unspool_arch` in unspool.h.
//  2. Make a folder beside this file, with its DWARF numbers in registers.h and a `struct arch`.
//     List the files in unwind/local.am, the struct below and in arch.c, and its registers.h in
//     the one beside this file.
//  3. Fill in the first group of fields. That is enough to unwind by CFI.
//  4. Fill in the second group, for signal handlers, new threads and code without CFI.
//  5. Fill in as much of the third as applies.
//  6. Outside the library, give it a CPU family in src/stacks/user_state.c, and map perf's
//     registers to DWARF's there. That is enough to read its recordings.
//  7. Test it as tests/unit/walk_aarch64_test.c and tests/truth/hidden_cfi_aarch64.c do, and add
//     its names to tests/unit/test_unwinder_seams.py.
//
// Any field after the first group may be left zero. The unwinder then has no answer to that
// question, and a walk that needs one ends with a reason. Call the operations through the arch_
// functions below, which see to that.
struct arch {
    // Required.
    enum unspool_arch id;
    uint16_t elf_machine;
    uint8_t word_size;          // 4 or 8
    uint8_t sp, fp, ip, result; // DWARF numbers; all but `ip` are below UNSPOOL_REGISTER_COUNT
    uint64_t word_mask;
    uint64_t code_address_mask; // clears what pointer authentication adds to a return address
    uint32_t link_register_bit; // or 0, where a call pushes its return address
    // Its own additions to CFI that have no operand and change no rule, as strings or NULL.
    const char *ignored_augmentations, *ignored_cfa_opcodes;

    // For whole stacks in ordinary programs.
    const struct signature *signatures;
    uint8_t signature_count;
    // The DWARF number of each word of the kernel's `struct sigcontext`, up to the last we need.
    const uint8_t *context_registers;
    uint8_t context_size;
    // The rule that follows the frame pointer, and whether its CFA is the caller's stack pointer.
    const struct rule *frame_record;
    bool frame_record_gives_sp;
    // The call that ends at `return_address`, given as the jump that it makes: JUMP, SLOT or
    // INDIRECT, or else NONE. Without this, CFI is believed unchecked, and no frame from analysis
    // or from a frame pointer is accepted in a file's code.
    struct branch (*call_before)(const struct code *code, uint64_t got, uint64_t return_address);
    // The rule at `pc` by the instructions alone. It declines rather than guess.
    bool (*analyse)(const struct code *code, const struct function_starts *functions, struct pc pc,
                    struct rule *rule);
    // Where the straight-line code that starts at a program's entry ends.
    uint64_t (*entry_end)(const struct code *code, uint64_t entry);
    // For code that goes on by a jump to an address which a register or its frame holds already:
    // a rule of which rule_is_jump() is true.
    bool (*analyse_jump)(const struct code *code, struct pc pc, struct rule *rule);
    // Whether the code runs straight from `start` to the call at `call`, and keeps nothing by which
    // it could return.
    bool (*calls_without_frame)(const struct code *code, uint64_t start, uint64_t call);

    // To find tail calls, and to check that a call can have led to a function. The scan visits the
    // cross-references in order, and is false if it could not read all of the code.
    bool (*scan)(const struct code *code, const struct branch_scan *scan);
    // For an indirect call. Both or neither: the second says whether this code takes an address by
    // which a callee might change the slot.
    bool (*find_spill_slot)(const struct code *code, uint64_t return_address,
                            struct spill_slot *slot);
    bool (*slot_may_escape)(const struct code *body, const struct spill_slot *slot);
    // For an indirect call: the register that holds its destination, if a callee must preserve it.
    bool (*find_call_register)(const struct code *body, uint64_t return_address, unsigned *number);
    // Unlike `find_xrefs`, this must miss nothing, and may find what is not there. Only for an
    // architecture with 64-bit words.
    void (*find_mentions)(const struct code *code, const struct mention_search *search);
    // Whether the IFUNC resolver whose code is `body` can return only addresses that it names, and
    // none that it loads from memory or gets from a call.
    bool (*names_its_results)(const struct code *body, const struct data_slots *slots);
    // The jump of the PLT stub, veneer or thunk that starts at `address`, or NONE.
    struct branch (*stub_at)(const struct code *code, uint64_t got, uint64_t address);
    struct {
        unsigned jump_slot, global_data, relative, indirect;
    } relocations; // the types of those that fill the GOT
    // Whether an interrupted address is in a thunk that calls itself to make a jump.
    bool (*find_detour)(const struct code *code, uint64_t address, struct detour *detour);
    // Whether the code around a call seems to save the stack pointer and restore it by itself.
    bool (*keeps_sp_aside)(const struct code *code, uint64_t return_address);
    // To undo the skid of precise events.
    bool (*decode_flow)(const struct code *code, uint64_t address, struct flow *flow);
    // Searches much code for what mentions some addresses. With `decode_flow`, it finds the
    // functions that no table describes. It may pass over short and conditional jumps, and slots.
    void (*find_xrefs)(const struct code *code, const struct xref_search *search);
    uint8_t shortest_call, longest_call; // in bytes
    // As `analyse`, for generated code. Without it, that serves. It gives `frame_record` where the
    // code shows only that the function has a frame pointer, and a jump where it has a dispatch.
    bool (*analyse_generated)(const struct code *code, struct pc pc, struct rule *rule);
    // The first such jump that the code leads to.
    bool (*find_dispatch)(const struct code *code, uint64_t start, struct dispatch *dispatch);
    // Reads on from an interrupted address, and gives the rule if that lies outside the frame. The
    // rule's CFA is the caller's stack pointer only if it finds the return address by that.
    enum frame_side (*analyse_edge)(const struct code *code, uint64_t address, bool fp_is_sp,
                                    struct rule *rule);
    // What one instruction of a kernel with frame pointers shows about the moment before it. Such a
    // kernel makes no call without a frame. SIDE_LEAVING is a return from an interrupt or system
    // call.
    enum frame_side (*kernel_frame_side)(const struct code *code, uint64_t address);
    // Where the known runtimes hold a return address while it is not on the stack, as a set of
    // bits. Zero stands for any register.
    uint32_t return_address_registers;
    // Whether the function at `start` points the frame pointer at a frame record before `end`.
    bool (*sets_frame_pointer)(const struct code *code, uint64_t start, uint64_t end);
    // For generated code whose frames only align the stack: the rule for this stack pointer.
    const struct rule *(*padding_frame)(uint64_t sp);
    // Corrects the CFI of the dynamic loader's lazy resolver, and leaves any other rule alone.
    void (*mend_resolver)(struct rule *rule);
    // `rule` is what CFI gives at `address`.
    enum throw_stage (*throw_stage)(const struct code *code, uint64_t address,
                                    const struct rule *rule);
    // Fills a zeroed rule for a frame of `size` bytes, as Go's table counts them. A preemption is
    // the function that a signal handler makes an interrupted goroutine call.
    void (*go_frame)(const struct arch *arch, uint32_t size, bool is_preemption, struct rule *rule);
    // With `decode_flow`, it follows Go's runtime from one stack to another. Loading the current
    // goroutine from thread-local storage counts as copying the register in which Go keeps it.
    bool (*decode_go_move)(const struct code *code, uint64_t address, struct move *move);
    const struct orc_operations *orc;
};

extern const struct arch arch_x86_64, arch_x86, arch_aarch64;

// These return NULL if there is none.
const struct arch *arch_by_id(enum unspool_arch id);
const struct arch *arch_by_elf(unsigned machine, unsigned elf_class);

static inline bool arch_ignores(const char *list, uint8_t byte)
{
    return list && byte && strchr(list, byte);
}

static inline struct signature_match arch_find_signature(const struct arch *arch,
                                                         const struct code *code, uint64_t address)
{
    return signature_find(arch->signatures, arch->signature_count, code, address);
}

static inline bool arch_follows_call(const struct arch *arch, const struct code *code,
                                     uint64_t return_address)
{
    return arch->call_before && arch->call_before(code, 0, return_address).kind != BRANCH_NONE;
}

static inline bool arch_analyse(const struct arch *arch, const struct code *code,
                                const struct function_starts *functions, struct pc pc,
                                struct rule *rule)
{
    return arch->analyse && arch->analyse(code, functions, pc, rule);
}

bool arch_analyse_generated(const struct arch *arch, const struct code *code, struct pc pc,
                            struct rule *rule);

static inline bool arch_analyse_jump(const struct arch *arch, const struct code *code, struct pc pc,
                                     struct rule *rule)
{
    return arch->analyse_jump && arch->analyse_jump(code, pc, rule);
}

static inline bool arch_find_dispatch(const struct arch *arch, const struct code *code,
                                      uint64_t start, struct dispatch *dispatch)
{
    return arch->find_dispatch && arch->find_dispatch(code, start, dispatch);
}

static inline bool arch_calls_without_frame(const struct arch *arch, const struct code *code,
                                            uint64_t start, uint64_t call)
{
    return arch->calls_without_frame && arch->calls_without_frame(code, start, call);
}

static inline uint64_t arch_entry_end(const struct arch *arch, const struct code *code,
                                      uint64_t entry)
{
    return arch->entry_end ? arch->entry_end(code, entry) : entry;
}

static inline bool arch_decode_flow(const struct arch *arch, const struct code *code,
                                    uint64_t address, struct flow *flow)
{
    return arch->decode_flow && arch->decode_flow(code, address, flow);
}

static inline struct branch arch_call_before(const struct arch *arch, const struct code *code,
                                             uint64_t got, uint64_t return_address)
{
    return arch->call_before ? arch->call_before(code, got, return_address)
                             : (struct branch){.kind = BRANCH_INDIRECT};
}

static inline bool arch_scan(const struct arch *arch, const struct code *code,
                             const struct branch_scan *scan)
{
    return arch->scan && arch->scan(code, scan);
}

static inline struct branch arch_stub_at(const struct arch *arch, const struct code *code,
                                         uint64_t got, uint64_t address)
{
    return arch->stub_at ? arch->stub_at(code, got, address) : (struct branch){0};
}

static inline bool arch_find_spill_slot(const struct arch *arch, const struct code *code,
                                        uint64_t return_address, struct spill_slot *slot)
{
    return arch->find_spill_slot && arch->find_spill_slot(code, return_address, slot);
}

static inline bool arch_find_call_register(const struct arch *arch, const struct code *body,
                                           uint64_t return_address, unsigned *number)
{
    return arch->find_call_register && arch->find_call_register(body, return_address, number);
}

static inline bool arch_names_its_results(const struct arch *arch, const struct code *body,
                                          const struct data_slots *slots)
{
    return arch->names_its_results && arch->names_its_results(body, slots);
}

static inline bool arch_find_detour(const struct arch *arch, const struct code *code,
                                    uint64_t address, struct detour *detour)
{
    return arch->find_detour && arch->find_detour(code, address, detour);
}

static inline bool arch_keeps_sp_aside(const struct arch *arch, const struct code *code,
                                       uint64_t return_address)
{
    return arch->keeps_sp_aside && arch->keeps_sp_aside(code, return_address);
}

static inline void arch_find_xrefs(const struct arch *arch, const struct code *code,
                                   const struct xref_search *search)
{
    if (arch->find_xrefs)
        arch->find_xrefs(code, search);
}

static inline enum frame_side arch_analyse_edge(const struct arch *arch, const struct code *code,
                                                uint64_t address, bool fp_is_sp, struct rule *rule)
{
    return arch->analyse_edge ? arch->analyse_edge(code, address, fp_is_sp, rule) : SIDE_UNKNOWN;
}

static inline enum frame_side arch_kernel_frame_side(const struct arch *arch,
                                                     const struct code *code, uint64_t address)
{
    return arch->kernel_frame_side ? arch->kernel_frame_side(code, address) : SIDE_UNKNOWN;
}

static inline bool arch_sets_frame_pointer(const struct arch *arch, const struct code *code,
                                           uint64_t start, uint64_t end)
{
    return arch->sets_frame_pointer && arch->sets_frame_pointer(code, start, end);
}

static inline const struct rule *arch_padding_frame(const struct arch *arch, uint64_t sp)
{
    return arch->padding_frame ? arch->padding_frame(sp) : NULL;
}

static inline void arch_mend_resolver(const struct arch *arch, struct rule *rule)
{
    if (arch->mend_resolver)
        arch->mend_resolver(rule);
}

static inline enum throw_stage arch_throw_stage(const struct arch *arch, const struct code *code,
                                                uint64_t address, const struct rule *rule)
{
    return arch->throw_stage ? arch->throw_stage(code, address, rule) : THROW_NONE;
}

static inline bool arch_go_frame(const struct arch *arch, uint32_t size, bool is_preemption,
                                 struct rule *rule)
{
    if (arch->go_frame)
        arch->go_frame(arch, size, is_preemption, rule);
    return arch->go_frame != NULL;
}

static inline bool arch_decode_go_move(const struct arch *arch, const struct code *code,
                                       uint64_t address, struct move *move)
{
    return arch->decode_go_move && arch->decode_go_move(code, address, move);
}

// For `frame_record`, where a frame pointer points at its old value and then the return address.
#define FRAME_RECORD(fp, word_size)                                                       \
    {                                                                                     \
        .method = UNSPOOL_METHOD_FRAME_POINTER,                                           \
        .cfa = {.kind = LOCATION_VALUE, .base = (fp), .offset = 2 * (word_size)},         \
        .return_address = {.kind = LOCATION_MEMORY, .base = (fp), .offset = (word_size)}, \
        .registers[fp] = {.kind = LOCATION_MEMORY, .base = (fp)},                         \
    }
