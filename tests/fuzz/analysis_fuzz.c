// SPDX-License-Identifier: GPL-3.0-or-later
// Asks every question of instruction analysis about one address of an ELF file. The input is the
// file; the padding of its identification holds the address.
#include "unwind/calls/call_path.h"
#include "unwind/calls/call_site.h"
#include "unwind/calls/origins.h"
#include "unwind/lookup/frame_pointer.h"
#include "unwind/lookup/extents.h"
#include "unwind/lookup/rules.h"
#include "unwind/calls/spilled_call.h"
#include "unwind/calls/skid.h"

#include <libelf.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool find_no_exporter(const void *context, const char *name, uint64_t *position,
                             struct loaded_module *found)
{
    (void)context, (void)name, (void)position, (void)found;
    return false;
}

// From the calls near the address, to the function at the address.
static void ask_for_paths(struct unspool_module *module, uint64_t address)
{
    struct code_memos memos = {0};
    for (uint64_t return_address = address; return_address < address + 64; return_address++) {
        const struct call_query query = {.caller.module = module,
                                         .callee.module = module,
                                         .call = module_call_before(module, return_address),
                                         .callee_address = address,
                                         .next_exporter = find_no_exporter};
        struct routine routine;
        struct spill_slot slot;
        if (module_find_routine(module, return_address, &routine)) {
            module_find_spill_slot(module, &memos.exits, routine, return_address, &(struct rule){0},
                                   &slot);
            module_find_call_register(module, routine, return_address, &(struct rule){0},
                                      &(unsigned){0});
            module_find_origins(module, &memos, routine, &(struct origins){0});
        }
        struct call_path path;
        call_path_find(&query, &memos, &path);
        if (path.count && !path.is_possible)
            abort();
    }
    code_memos_clear(&memos);
}

static void ask(struct unspool_module *module, uint64_t address)
{
    const struct code *code = module_code(module, address - 1);
    struct rule rule;
    module_analyse(module, (struct pc){address, true}, &rule);
    module_analyse(module, (struct pc){address, false}, &rule);
    // Where instructions vary in length, an analysis starts from the call.
    if (rule.kind != RULE_UNKNOWN && module->arch->shortest_call != module->arch->longest_call &&
        !arch_follows_call(module->arch, code, address))
        abort();
    module_frame_pointer_use(module, (struct pc){address, true}, &rule);
    uint64_t first, last;
    if (module_infer_function(module, address, &first, &last) && address - first >= last - first)
        abort();
    module_find_rule(module, (struct pc){address, false}, &rule);
    module_find_rule(module, (struct pc){address, true}, &rule);
    ask_for_paths(module, address);
    struct pc end = {arch_entry_end(module->arch, code, address), true};
    struct skid_runs runs = {.is_long = true};
    struct skid_run calls;
    skid_distance(&runs, module, address, (struct file_pc){module, end});
    skid_find_calls_before(&runs, module, (struct routine){address, end.value}, NULL, &calls);
    memo_clear(&runs.memo);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < EI_NIDENT)
        return 0;
    struct cursor padding = cursor_slice(cursor_over(data, size), EI_PAD, EI_NIDENT - EI_PAD);
    char *file = memcpy(malloc(size), data, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(file, size);
    struct unspool_module *module = unspool_module_open(elf, NULL);
    if (module && module->arch)
        ask(module, cursor_u32(&padding));
    unspool_module_close(module);
    elf_end(elf);
    free(file);
    return 0;
}
