// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/code.h"

#include "annotation/disassembler.h"
#include "annotation/loops.h"
#include "symbols/demangle.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/variables.h"
#include "unwind/arch/arch.h"

#include <inttypes.h>

// An address in an instruction's operands that may have a name.
struct mention {
    uint64_t address;
    uint32_t instruction;
    bool is_branch; // it leads there, and does not merely read from there
    bool is_jump;
};

struct decoding {
    struct annotation *annotation;
    struct image *image;
    const struct arch *arch;
    struct plt *plt;
    struct disassembler *disassembler;
    const struct site *next_site, *last_site;
    VEC(struct mention) mentions;
    GString *text;
};

static void add_instruction(struct annotation *annotation, struct instruction instruction)
{
    instruction.line = instruction.jumps_to = NO_ID;
    instruction.account = annotation_add_account(annotation);
    vec_push(&annotation->instructions, instruction);
    vec_last(&annotation->pieces).count++;
}

static void begin_piece(struct annotation *annotation, uint64_t start)
{
    vec_push(&annotation->pieces, (struct piece){.start = start,
                                                 .first = annotation->instructions.count,
                                                 .account = annotation_add_account(annotation)});
}

// A sample shows where an instruction starts, which sets the decoding right after data in the code.
static uint64_t next_known_start(struct decoding *decoding, uint64_t after, uint64_t end)
{
    for (const struct site *site = decoding->next_site;
         site <= decoding->last_site && site->address < end; site++) {
        if (site->address <= after)
            decoding->next_site = site + 1;
        else if (site->was_interrupted)
            return site->address;
    }
    return end;
}

// Returns where the next instruction starts.
static uint64_t decode_instruction(struct decoding *decoding, const struct code *code,
                                   uint64_t address)
{
    struct annotation *annotation = decoding->annotation;
    struct flow flow;
    if (!arch_decode_flow(decoding->arch, code, address, &flow))
        flow = (struct flow){.next = address + 1};
    uint64_t known = next_known_start(decoding, address, flow.next);
    if (known < flow.next)
        flow = (struct flow){.next = known, .falls_through = true};

    struct cursor bytes = cursor_slice(code->bytes, address - code->address, flow.next - address);
    uint64_t operand = disassembler_spell(decoding->disassembler, bytes, address, decoding->text);
    if (flow.has_target || operand)
        vec_push(&decoding->mentions,
                 (struct mention){flow.has_target ? flow.target : operand,
                                  annotation->instructions.count, flow.has_target, flow.is_jump});
    add_instruction(annotation, (struct instruction){
                                    .address = address,
                                    .text = g_string_chunk_insert(annotation->profile->strings,
                                                                  decoding->text->str),
                                    .falls_through = flow.falls_through,
                                    .jumps_anywhere = flow.is_jump && !flow.has_target && !operand,
                                });
    return flow.next;
}

// Takes the jumps that stay within the last piece out of the mentions from `first` on.
static void link_jumps(struct decoding *decoding, size_t first)
{
    const struct piece *piece = &vec_last(&decoding->annotation->pieces);
    struct instruction *instructions = decoding->annotation->instructions.items;
    size_t kept = first;
    for (size_t i = first; i < decoding->mentions.count; i++) {
        struct mention mention = decoding->mentions.items[i];
        size_t target = piece->first + first_not_below(instructions + piece->first, piece->count,
                                                       sizeof *instructions, mention.address);
        if (mention.is_branch && mention.is_jump && target < piece->first + piece->count &&
            instructions[target].address == mention.address) {
            instructions[mention.instruction].jumps_to = target;
            instructions[target].is_jump_target = true;
        } else {
            decoding->mentions.items[kept++] = mention;
        }
    }
    decoding->mentions.count = kept;
}

static bool find_extent(struct decoding *decoding, uint64_t address, struct extent *extent)
{
    const struct symbol *stub = plt_find(decoding->plt, address);
    if (stub)
        *extent = (struct extent){.start = stub->start, .end = stub->end};
    return (stub || image_find_function(decoding->image, address, extent)) &&
           address - extent->start < extent->end - extent->start &&
           !image_code(decoding->image, extent->start, extent->end).failed;
}

// `done` is where the last piece ended, and the same is returned for this one.
static uint64_t decode_piece(struct decoding *decoding, struct extent extent, uint64_t done)
{
    uint64_t address = MAX(extent.start, done);
    const struct code code = {address, image_code(decoding->image, address, extent.end),
                              .word_size = decoding->arch->word_size};
    size_t first_mention = decoding->mentions.count;
    begin_piece(decoding->annotation, extent.start);
    while (address < extent.end)
        address = decode_instruction(decoding, &code, address);
    link_jumps(decoding, first_mention);
    loops_find(decoding->annotation, &vec_last(&decoding->annotation->pieces));
    return extent.end;
}

const char *code_name(struct annotation *annotation, const struct image *image,
                      const struct resolution *place)
{
    const char *raw = place->frames[place->frame_count - 1].function;
    const struct symbol *symbol = symbol_table_find(&image->table, place->address);
    const char *suffixes =
        symbol ? symbol_suffixes(symbol_table_best_alias(&image->table, symbol)->name) : "";
    g_autofree char *name = g_strconcat(annotation_name(annotation, raw), suffixes, NULL);
    return profile_string(annotation->profile, name);
}

static const char *add_offset(struct annotation *annotation, const char *name, uint64_t offset)
{
    g_autofree char *within = g_strdup_printf("%s+0x%" PRIx64, name, offset);
    return offset ? profile_string(annotation->profile, within) : name;
}

// A variable; or else a slot that the dynamic linker fills, through which calls are often made.
static const char *name_data(struct decoding *decoding, struct variables *variables,
                             uint64_t address)
{
    const struct symbol *variable = variables ? variables_find(variables, address) : NULL;
    const char *symbol = variable ? variable->name : plt_name_slot(decoding->image, address);
    if (!symbol)
        return NULL;
    g_autofree char *full = demangle(symbol);
    const char *name = annotation_name(decoding->annotation, full);
    if (variable)
        return add_offset(decoding->annotation, name, address - variable->start);
    g_autofree char *slot = g_strconcat(name, "@got", NULL);
    return profile_string(decoding->annotation->profile, slot);
}

static void name_mentions(struct decoding *decoding, struct symbols *symbols)
{
    struct annotation *annotation = decoding->annotation;
    struct variables *variables = variables_open(decoding->image->binary);
    OWNED_VEC(uint64_t) addresses = {0};
    OWNED_VEC(struct instruction *) users = {0};
    VEC_FOREACH(mention, &decoding->mentions) {
        struct instruction *user = &annotation->instructions.items[mention->instruction];
        // Constants may share a segment with the code.
        if (mention->is_branch || symbol_table_find(&decoding->image->table, mention->address)) {
            vec_push(&addresses, mention->address);
            vec_push(&users, user);
        } else {
            user->remark = name_data(decoding, variables, mention->address);
        }
    }
    g_clear_pointer(&variables, variables_free);
    g_autofree struct resolution *places = g_new0(struct resolution, addresses.count);
    symbols_name_addresses(symbols, decoding->image, false, addresses.items, addresses.count,
                           places);
    for (size_t i = 0; i < addresses.count; i++) {
        const char *name = code_name(annotation, decoding->image, &places[i]);
        users.items[i]->remark = add_offset(annotation, name, places[i].function_offset);
    }
}

// Code that has no name has no start either, and each of its frames has the offset 0.
static bool is_same_function(const struct profile *profile, const struct site *first,
                             const struct site *second)
{
    const struct frame *left = &profile->frames.items[first->frame];
    const struct frame *right = &profile->frames.items[second->frame];
    return left->function == right->function &&
           (right->function_offset - left->function_offset == right->address - left->address ||
            (!left->function_offset && !right->function_offset));
}

static void add_bare_row(struct annotation *annotation, const struct site *site, bool follows_one)
{
    const struct profile *profile = annotation->profile;
    if (!follows_one || !is_same_function(profile, site - 1, site))
        begin_piece(annotation, site->address - profile->frames.items[site->frame].function_offset);
    add_instruction(annotation, (struct instruction){.address = site->address});
}

void code_add_pieces(struct annotation *annotation, struct symbols *symbols, struct image *image,
                     const struct site *sites, size_t count)
{
    const struct arch *arch =
        image ? arch_by_elf(image->header.e_machine, image->header.e_ident[EI_CLASS]) : NULL;
    OWNED(plt) *plt = arch ? plt_new(image) : NULL;
    OWNED(disassembler) *disassembler = arch ? disassembler_new(image->header.e_machine) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    struct decoding decoding = {annotation,        image,       arch, plt, disassembler, sites,
                                &sites[count - 1], .text = text};
    uint64_t done = 0;
    bool is_bare = false;
    for (const struct site *site = sites; site < sites + count; site++) {
        struct extent extent;
        if (site->address < done || (site > sites && site->address == site[-1].address))
            continue;
        bool follows_bare_row = is_bare;
        is_bare = !arch || !find_extent(&decoding, site->address, &extent);
        if (is_bare)
            add_bare_row(annotation, site, follows_bare_row);
        done = is_bare ? site->address + 1 : decode_piece(&decoding, extent, done);
    }
    if (decoding.mentions.count)
        name_mentions(&decoding, symbols);
    vec_free(&decoding.mentions);
}
