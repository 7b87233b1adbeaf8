// SPDX-License-Identifier: LGPL-3.0-or-later
#include "signature.h"

static bool starts_at(const struct signature *signature, const struct code *code, uint64_t address)
{
    struct cursor cursor = code_from(code, address);
    const uint8_t *bytes = cursor_take(&cursor, signature->size);
    for (unsigned i = 0; bytes && i < signature->size; i++)
        if ((uint8_t)(bytes[i] ^ signature->bytes[i]) &
            (signature->mask ? signature->mask[i] : 0xff))
            return false;
    return bytes != NULL;
}

struct signature_match signature_find(const struct signature *signatures, size_t count,
                                      const struct code *code, uint64_t address)
{
    const uint8_t *bytes = code->bytes.at;
    uint64_t size = cursor_left(&code->bytes), offset = address - code->address;
    for (size_t i = 0; i < count; i++) {
        const struct signature *signature = &signatures[i];
        // Every new address comes here, and the first byte rules out nearly all.
        uint8_t mask = signature->mask ? signature->mask[0] : 0xff, first = signature->bytes[0];
        for (unsigned back = signature->first; back <= signature->last; back++)
            if (offset - back < size && !((bytes[offset - back] ^ first) & mask) &&
                starts_at(signature, code, address - back))
                return (struct signature_match){signature, back};
    }
    return (struct signature_match){0};
}
