// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/reference/reference.h"

#include "base/idmap.h"
#include "unwind/arch/arch.h"

enum {
    RED_ZONE_SIZE = 128,
    MAX_FRAME_SIZE = 8 << 20, // a read further above the stack pointer is on no part of this stack
};

unsigned reference_space_slot(const struct space *space)
{
    return hash_pair((uintptr_t)space, 0) % REFERENCE_SPACES;
}

void reference_init(struct reference *reference, struct modules *modules)
{
    *reference = (struct reference){.modules = modules, .walker = unspool_walker_new()};
    if (!reference->walker)
        g_error("out of memory");
}

void reference_clear(struct reference *reference)
{
    VEC_FOREACH(image, &reference->images) {
        if (*image) {
            elf_end((*image)->elf);
            vec_free(&(*image)->loads);
            g_free(*image);
        }
    }
    vec_free(&reference->images);
    unspool_walker_free(reference->walker);
}

static struct reference_image *image_open(struct binary *binary)
{
    struct reference_image *image = g_new(struct reference_image, 1);
    *image = (struct reference_image){.binary = binary, .elf = binary_open_elf(binary)};
    size_t size;
    const char *bytes = elf_rawfile(image->elf, &size);
    if (!bytes)
        return image;
    image->bytes = cursor_over(bytes, size);
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            vec_push(&image->loads, header);
        else if (header.p_type == PT_GNU_EH_FRAME)
            image->eh_frame_hdr = header.p_vaddr;
    }
    return image;
}

bool reference_place(struct reference *reference, uint64_t address,
                     struct reference_placement *placement)
{
    const struct mapping *mapping = space_find(reference->space, address);
    if (!mapping || !mapping->binary)
        return false;
    size_t index = binary_index(mapping->binary);
    vec_extend_to(&reference->images, index + 1);
    if (!reference->images.items[index])
        reference->images.items[index] = image_open(mapping->binary);

    struct reference_image *image = reference->images.items[index];
    uint64_t offset = address - mapping->start + mapping->offset;
    VEC_FOREACH(load, &image->loads) {
        if (offset - load->p_offset < load->p_filesz) {
            placement->image = image;
            placement->bias = address - (offset - load->p_offset + load->p_vaddr);
            return true;
        }
    }
    return false;
}

bool reference_begin(struct reference *reference, const struct space *space,
                     const struct unspool_sample *sample, struct unspool_trace *trace)
{
    const struct arch *arch = arch_by_id(sample->arch);
    unsigned sp = arch->sp;
    reference->space = space;
    reference->sample = sample;
    reference->trace = trace;
    reference->sp = sample->registers[sp];
    reference->word_size = arch->word_size;
    reference->rejection = UNSPOOL_STOP_ROOT;
    trace->count = 0;
    return reference_add_frame(reference, sample->ip, UNSPOOL_METHOD_SAMPLED) &&
           (sample->known_registers >> sp & 1);
}

bool reference_add_frame(struct reference *reference, uint64_t address, enum unspool_method method)
{
    struct unspool_trace *trace = reference->trace;
    if (trace->count == trace->capacity) {
        reference->rejection = UNSPOOL_STOP_TOO_DEEP;
        return false;
    }
    trace->addresses[trace->count] = address;
    trace->methods[trace->count++] = method;
    reference->missed_address = 0;
    return true;
}

static enum unspool_stop explain_miss(const struct reference *reference)
{
    // A register that an epilogue has popped, and that the CFI still places in its slot.
    if (reference->sp - reference->missed_address <= RED_ZONE_SIZE)
        return UNSPOOL_STOP_NO_INFO;
    if (reference->missed_address - reference->sp > MAX_FRAME_SIZE)
        return UNSPOOL_STOP_OTHER_STACK;
    return reference->sample->stack_hit_limit ? UNSPOOL_STOP_COPY_TOO_SHORT
                                              : UNSPOOL_STOP_PAGE_NOT_RESIDENT;
}

enum unspool_stop reference_end(struct reference *reference)
{
    struct unspool_trace *trace = reference->trace;
    // Both libraries hand out any word that they take for a return address.
    bool left_code = false;
    while (trace->count > 1 && !space_find(reference->space, trace->addresses[trace->count - 1])) {
        left_code = trace->methods[--trace->count] == UNSPOOL_METHOD_CFI;
        reference->missed_address = 0;
    }
    uint64_t last = trace->addresses[trace->count - 1];
    struct module_space space;
    module_space_init(&space, reference->modules, reference->space);
    if (unspool_is_root(reference->walker, &space.view, last))
        return UNSPOOL_STOP_ROOT;
    if (reference->rejection != UNSPOOL_STOP_ROOT)
        return reference->rejection;

    const struct mapping *mapping = space_find(reference->space, last);
    if (!mapping || left_code)
        return UNSPOOL_STOP_BAD_ADDRESS;
    if (mapping->binary && binary_state(mapping->binary) != BINARY_FOUND)
        return absence_of(mapping->binary);
    return reference->missed_address ? explain_miss(reference) : UNSPOOL_STOP_NO_INFO;
}
