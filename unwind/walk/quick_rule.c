// SPDX-License-Identifier: LGPL-3.0-or-later
#include "quick_rule.h"

static bool find_slot(const struct location *cfa, const struct location *saved,
                      const struct arch *arch, uint16_t *offset)
{
    if (saved->kind != LOCATION_MEMORY || saved->base != BASE_CFA || saved->addend)
        return false;
    *offset = (int64_t)cfa->offset + saved->offset;
    return saved->offset >= -cfa->offset && saved->offset <= -arch->word_size;
}

struct quick_rule quick_rule_from(const struct rule *rule, const struct arch *arch)
{
    const struct location *cfa = &rule->cfa, *fp = &rule->registers[arch->fp];
    struct quick_rule quick = {
        .cfa_offset = cfa->offset,
        .method = rule->method,
        .is_fp_based = cfa->base == arch->fp,
        .restores_fp = fp->kind != LOCATION_SAME,
    };
    bool fits = rule->kind == RULE_CALL && !rule_is_inferred(rule) && !rule->is_root_in_child &&
                cfa->kind == LOCATION_VALUE && (cfa->base == arch->sp || quick.is_fp_based) &&
                cfa->offset == quick.cfa_offset &&
                rule->registers[arch->sp].kind == LOCATION_SAME &&
                find_slot(cfa, &rule->return_address, arch, &quick.return_offset) &&
                (!quick.restores_fp || find_slot(cfa, fp, arch, &quick.fp_offset));
    return fits ? quick : (struct quick_rule){0};
}
