// SPDX-License-Identifier: LGPL-3.0-or-later
// What aarch64 instructions say about frames, for code that has no CFI: the PLT, linker veneers,
// the vDSO and assembly. This follows the code forwards to a return, and notes where that takes sp,
// x29 and the return address from. Other registers are followed only while they hold copies of
// those. That takes a handful of instructions, so no decoder library is needed.
#include "aarch64.h"
#include "instruction.h"

#include <stdlib.h>

enum {
    MAX_INSTRUCTIONS = 1 << 18, // as far as a conditional branch reaches
    MAX_PENDING_PATHS = 512,
};

// No caller keeps anything in these across a call: x0 to x8, and x16 to x18.
#define SCRATCH_REGISTERS 0x701ffU

#define PUSH_X16_X30 0xa9bf7bf0 // stp x16, x30, [sp, #-16]!, which only the PLT's header does
#define BR_X16 0xd61f0200
#define BR_X17 0xd61f0220

// The registers' values in terms of those at the start.
struct path {
    uint64_t address;
    struct location sp, fp, lr;
    struct copy {
        uint8_t base;
        int16_t offset;
    } others[AARCH64_FP];
    uint32_t known_others; // a bit for each
    struct spill {
        struct location slot, value;
    } spills[2]; // the path's own first ones of x29 and x30, which the copy of the stack lacks
};

static void assign(struct path *path, unsigned number, struct location value)
{
    if (number == AARCH64_FP)
        path->fp = value;
    else if (number == AARCH64_LR)
        path->lr = value;
    if (number >= AARCH64_FP)
        return;
    bool is_copy = value.kind == LOCATION_VALUE && value.offset == (int16_t)value.offset;
    path->others[number] = (struct copy){value.base, value.offset};
    path->known_others = (path->known_others & ~(1U << number)) | (uint32_t)is_copy << number;
}

static struct location plus(struct location value, int32_t offset)
{
    int32_t sum;
    if (value.kind != LOCATION_VALUE || __builtin_add_overflow(value.offset, offset, &sum))
        return location_undefined();
    return location_value(value.base, sum);
}

static struct location value_of(const struct path *path, unsigned number)
{
    if (number >= AARCH64_FP)
        return number == AARCH64_SP ? path->sp : number == AARCH64_FP ? path->fp : path->lr;
    return path->known_others >> number & 1
               ? location_value(path->others[number].base, path->others[number].offset)
               : location_undefined();
}

static void transfer(struct path *path, bool is_load, unsigned number, struct location slot)
{
    if (number != AARCH64_FP && number != AARCH64_LR) {
        if (is_load)
            assign(path, number, location_undefined());
        return;
    }
    struct spill *spill = &path->spills[number - AARCH64_FP];
    if (slot.kind != LOCATION_VALUE) {
        if (is_load)
            assign(path, number, location_undefined());
    } else if (!is_load) {
        if (!spill->slot.kind)
            *spill = (struct spill){slot, number == AARCH64_FP ? path->fp : path->lr};
    } else if (spill->slot.base == slot.base && spill->slot.offset == slot.offset) {
        assign(path, number, spill->value);
        *spill = (struct spill){0}; // a tail call may lead to another prologue
    } else if (slot.base == AARCH64_SP && slot.offset < 0) {
        assign(path, number, location_undefined());
    } else {
        assign(path, number, location_memory(slot.base, slot.offset));
    }
}

// ld1 to ld4 and st1 to st4, with a post-index.
static struct location after_vector_list(struct location base, uint32_t word)
{
    static const uint8_t lengths[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    bool is_whole_vectors = !field(word, 24, 1), adds_size = field(word, 16, 5) == 31;
    if (!is_whole_vectors || !adds_size)
        return location_undefined();
    return plus(base, lengths[field(word, 12, 4)] * (8 << field(word, 30, 1)));
}

static void run_load_store(struct path *path, uint32_t word)
{
    bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = field(word, 26, 1);
    bool is_load = field(word, 22, is_pair ? 1 : 2) ||
                   (word & 0x3b000000) == 0x18000000 || // literal
                   (word & 0x3b200c00) == 0x38200000;   // atomic
    int32_t offset = 0;
    bool writes_back = false, is_post_index = false;
    if (is_pair) {
        offset = signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));
        writes_back = field(word, 23, 1);
        is_post_index = field(word, 23, 2) == 1;
    } else if ((word & 0x3b200000) == 0x38000000) {
        offset = signed_field(word, 12, 9);
        writes_back = field(word, 10, 1);
        is_post_index = field(word, 10, 2) == 1;
    } else if ((word & 0x3b000000) == 0x39000000) {
        offset = field(word, 10, 12) << (word >> 30);
    }
    bool is_on_stack = field(word, 5, 5) == AARCH64_SP;
    struct location slot =
        is_on_stack ? plus(path->sp, is_post_index ? 0 : offset) : location_undefined();
    if (!is_vector)
        transfer(path, is_load, field(word, 0, 5), slot);
    if (!is_vector && is_pair)
        transfer(path, is_load, field(word, 10, 5), plus(slot, 8));
    bool steps_over_list = (word & 0xbe800000) == 0x0c800000;
    if (is_on_stack && writes_back)
        path->sp = plus(path->sp, offset);
    else if (is_on_stack && steps_over_list)
        path->sp = after_vector_list(path->sp, word);
    else if (writes_back || steps_over_list)
        assign(path, field(word, 5, 5), location_undefined());
}

// umov and smov, the conversions and moves to an integer, and mrs.
static bool moves_to_general_register(uint32_t word)
{
    const unsigned to_vector = 1 << 2 | 1 << 3 | 1 << 7; // scvtf, ucvtf, fmov
    return (word & 0xbfe0ec00) == 0x0e002c00 || (word & 0xfff00000) == 0xd5300000 ||
           ((word & 0x5f20fc00) == 0x1e200000 && !(to_vector >> field(word, 16, 3) & 1));
}

static void run(struct path *path, uint32_t word)
{
    unsigned target = field(word, 0, 5);
    struct location result = location_undefined();
    bool may_write_sp = (word & 0x3fe00000) == 0x0b200000 || // add, sub (extended register)
                        (word & 0xffa0f000) == 0x04205000 || // addvl, addpl
                        (word & 0x7f800000) == 0x12000000;   // and (immediate)
    if ((word & 0xbf800000) == 0x91000000) {                 // add, sub (immediate)
        int32_t amount = field(word, 10, 12) << 12 * field(word, 22, 1);
        result = plus(value_of(path, field(word, 5, 5)), field(word, 30, 1) ? -amount : amount);
        may_write_sp = true;
    }
    if ((word & 0xffe0ffe0) == 0xaa0003e0 && field(word, 16, 5) != AARCH64_SP) // mov
        result = value_of(path, field(word, 16, 5));
    if (is_call(word)) {
        path->lr = location_undefined();
        path->known_others &= ~SCRATCH_REGISTERS;
    } else if ((word & 0x0a000000) == 0x08000000)
        run_load_store(path, word);
    else if (target == AARCH64_SP && may_write_sp)
        path->sp = result;
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
             moves_to_general_register(word))
        assign(path, target, result); // any other integer arithmetic
}

struct search {
    const struct code *code;
    unsigned pending_count;
    uint64_t seen[MAX_INSTRUCTIONS / 64]; // a bit for each, which distant ones share
    struct path pending[MAX_PENDING_PATHS];
};

static bool visit(struct search *search, uint64_t address)
{
    unsigned index = address / INSTRUCTION_SIZE % MAX_INSTRUCTIONS;
    uint64_t *word = &search->seen[index / 64], bit = UINT64_C(1) << index % 64;
    bool is_new = !(*word & bit);
    *word |= bit;
    return is_new;
}

// True if the path reaches a return, or the jump at the end of a PLT stub or a veneer.
static bool follow(struct search *search, struct path *path)
{
    while (visit(search, path->address)) {
        uint32_t word = fetch(search->code, path->address);
        if (is_return(word) && !field(word, 11, 1)) // the other forms use x30
            path->lr = value_of(path, field(word, 5, 5));
        if (is_return(word) || word == BR_X16 || word == BR_X17)
            return true;
        // A call that does not return runs on into the next function, whose prologue gives it away.
        bool saves_lr = (word & 0xfe407fe0) == 0xa8007be0;
        if (is_dead_end(word) || (saves_lr && path->lr.kind != LOCATION_VALUE))
            return false;
        int32_t distance = conditional_distance(word);
        if (distance && search->pending_count < MAX_PENDING_PATHS) {
            struct path *other = &search->pending[search->pending_count++];
            *other = *path;
            other->address += (int64_t)distance * INSTRUCTION_SIZE;
        }
        if (word != PUSH_X16_X30)
            run(path, word);
        path->address +=
            (int64_t)(is_jump(word) ? signed_field(word, 0, 26) : 1) * INSTRUCTION_SIZE;
    }
    return false;
}

// The header leaves its push for the dynamic loader to undo: adrp, ldr, add and br follow it.
static bool is_after_plt_push(const struct code *code, uint64_t address)
{
    for (unsigned back = 1; back <= 4; back++)
        if (fetch(code, address - back * INSTRUCTION_SIZE) == PUSH_X16_X30)
            return true;
    return false;
}

static struct path path_from(struct pc pc, int32_t pushed)
{
    struct path path = {
        .address = pc.value,
        .sp = location_value(AARCH64_SP, pushed),
        .fp = location_value(AARCH64_FP, 0),
        .lr = pc.is_interrupted ? location_value(AARCH64_LR, 0) : location_undefined(),
    };
    for (unsigned number = 0; number < AARCH64_FP; number++)
        if (!(SCRATCH_REGISTERS >> number & 1))
            assign(&path, number, location_value(number, 0));
    return path;
}

// The caller's rule may count on any register that this function leaves alone, and on no other.
static void make_rule(const struct path *path, struct rule *rule)
{
    *rule = (struct rule){.cfa = path->sp, .return_address = path->lr};
    rule->registers[AARCH64_FP] = path->fp;
    for (unsigned number = 0; number < AARCH64_FP; number++) {
        struct location value = value_of(path, number);
        bool is_intact = value.kind == LOCATION_VALUE && value.base == number && !value.offset;
        bool is_spent = path->lr.kind == LOCATION_VALUE && path->lr.base == number;
        if (!(SCRATCH_REGISTERS >> number & 1) && (!is_intact || is_spent))
            rule->registers[number] = location_undefined();
    }
}

bool aarch64_analyse(const struct code *code,
                     __attribute__((unused)) const struct function_starts *functions, struct pc pc,
                     struct rule *rule)
{
    struct search *search = malloc(sizeof *search);
    if (!search)
        return false;
    search->code = code;
    search->pending_count = 1;
    memset(search->seen, 0, sizeof search->seen);
    search->pending[0] = path_from(pc, is_after_plt_push(code, pc.value) ? 16 : 0);
    bool found = false;
    while (!found && search->pending_count) {
        struct path path = search->pending[--search->pending_count];
        found = follow(search, &path) && path.sp.kind == LOCATION_VALUE && path.sp.offset >= 0 &&
                path.lr.kind != LOCATION_UNDEFINED;
        if (found)
            make_rule(&path, rule);
    }
    free(search);
    return found;
}

bool aarch64_calls_without_frame(const struct code *code, uint64_t start, uint64_t call)
{
    struct path path = path_from((struct pc){start, true}, 0);
    for (; start + INSTRUCTION_SIZE <= call; start += INSTRUCTION_SIZE) {
        uint32_t word = fetch(code, start);
        if (is_call(word) || is_jump(word) || is_return(word) || is_dead_end(word))
            return false;
        run(&path, word);
    }
    for (unsigned number = 0; number < AARCH64_FP; number++)
        if (path.known_others >> number & 1 && path.others[number].base == AARCH64_LR)
            return false;
    return path.sp.kind == LOCATION_VALUE && path.sp.offset >= 0 && !path.spills[1].slot.kind;
}

// It ends after its first unconditional jump.
uint64_t aarch64_entry_end(const struct code *code, uint64_t entry)
{
    for (uint64_t address = entry;; address += INSTRUCTION_SIZE) {
        uint32_t word = fetch(code, address);
        if (is_jump(word) || is_return(word) || is_dead_end(word))
            return address + INSTRUCTION_SIZE;
    }
}
