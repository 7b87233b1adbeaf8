// SPDX-License-Identifier: LGPL-3.0-or-later
#include "findings.h"

#include "unwind/memo.h"
#include "unwind/module/function_table.h"
#include "unwind/module/sections.h"

#include <stdlib.h>

// In instructions.
enum {
    FUEL_RESERVE = 1 << 22,
    FUEL_AT_ONCE = 1 << 18,
    FUEL_INCOME = 1 << 11,
};

struct findings {
    pthread_mutex_t lock;
    struct memo memo;
    unsigned fuel_spent;
};

static void *load_findings(__attribute__((unused)) struct unspool_module *module)
{
    struct findings *findings = calloc(1, sizeof *findings);
    if (findings)
        pthread_mutex_init(&findings->lock, NULL);
    return findings;
}

static void free_findings(void *data)
{
    struct findings *findings = data;
    pthread_mutex_destroy(&findings->lock);
    memo_clear(&findings->memo);
    free(findings);
}

static struct findings *findings_of(struct unspool_module *module)
{
    return (struct findings *)module_part(module, PART_FINDINGS, load_findings, free_findings);
}

static bool recall(void *module, enum finding kind, uint64_t address, void *result, size_t size)
{
    struct findings *findings = findings_of(module);
    pthread_mutex_lock(&findings->lock);
    const void *found = memo_find(&findings->memo, kind, address);
    if (found)
        memcpy(result, found, size);
    pthread_mutex_unlock(&findings->lock);
    return found != NULL;
}

static void remember(void *module, enum finding kind, uint64_t address, const void *result,
                     size_t size)
{
    struct findings *findings = findings_of(module);
    pthread_mutex_lock(&findings->lock);
    if (!memo_find(&findings->memo, kind, address))
        memo_keep(&findings->memo, kind, address, result, size);
    pthread_mutex_unlock(&findings->lock);
}

static struct cursor constants_at(void *context, uint64_t address)
{
    struct unspool_module *module = context;
    pthread_mutex_lock(&module->lock);
    struct region bytes = elf_bytes_from(module->elf, address);
    pthread_mutex_unlock(&module->lock);
    return cursor_over(bytes.bytes, bytes.size);
}

// Real code uses a small part of the reserve, since all the work that it pays for is kept. Code
// that is made to be slow soon has only what each question adds.
static unsigned draw_fuel(struct findings *findings)
{
    pthread_mutex_lock(&findings->lock);
    unsigned *spent = &findings->fuel_spent;
    *spent -= *spent < FUEL_INCOME ? *spent : FUEL_INCOME;
    unsigned left = FUEL_RESERVE - *spent;
    pthread_mutex_unlock(&findings->lock);
    return left < FUEL_AT_ONCE ? left : FUEL_AT_ONCE;
}

static void charge_fuel(struct findings *findings, unsigned amount)
{
    pthread_mutex_lock(&findings->lock);
    unsigned spent = findings->fuel_spent + amount;
    findings->fuel_spent = spent < FUEL_RESERVE ? spent : FUEL_RESERVE;
    pthread_mutex_unlock(&findings->lock);
}

static bool find_symbol_start(void *module, uint64_t address, uint64_t *start)
{
    return module_find_symbol_start(module, address, start);
}

void module_run_analysis(struct unspool_module *module, struct pc pc,
                         bool (*find_entry)(void *module, uint64_t address, uint64_t *start),
                         struct rule *rule)
{
    struct findings *findings = findings_of(module);
    unsigned fuel = findings ? draw_fuel(findings) : 0;
    struct code_file file = {recall, remember, constants_at, module, fuel};
    struct code code = *module_code(module, pc_lookup_address(pc));
    code.file = findings ? &file : NULL;
    const struct function_starts functions = {find_symbol_start, module, find_entry};
    if (arch_analyse(module->arch, &code, &functions, pc, rule))
        rule->method = UNSPOOL_METHOD_ANALYSIS;
    else if (!arch_analyse_jump(module->arch, &code, pc, rule))
        *rule = (struct rule){.kind = RULE_UNKNOWN};
    if (file.fuel < fuel)
        charge_fuel(findings, fuel - file.fuel);
}
