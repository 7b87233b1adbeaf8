// SPDX-License-Identifier: LGPL-3.0-or-later
#include "findings.h"

#include "unwind/memo.h"
#include "unwind/module/sections.h"

#include <stdlib.h>

struct findings {
    pthread_mutex_t lock;
    struct memo memo;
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

struct code module_code_with_file(struct unspool_module *module, uint64_t address,
                                  struct code_file *file)
{
    *file = (struct code_file){recall, remember, constants_at, module};
    struct code code = *module_code(module, address);
    code.file = findings_of(module) ? file : NULL;
    return code;
}
