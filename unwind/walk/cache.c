// SPDX-License-Identifier: LGPL-3.0-or-later
#include "cache.h"

#include "unwind/calls/call_site.h"
#include "unwind/lookup/rules.h"
#include "unwind/calls/spilled_call.h"
#include "unwind/tables/orc.h"
#include "unwind/tables/tables.h"

#include <sys/mman.h>

struct unspool_walker *unspool_walker_new(void)
{
    // Aligned and zeroed, and a walker that is never used costs nothing.
    struct unspool_walker *walker =
        mmap(NULL, sizeof *walker, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (walker == MAP_FAILED)
        return NULL;
    walker->long_skids.is_long = true;
    if (!rule_cache_init(&walker->rule_cache)) {
        unspool_walker_free(walker);
        return NULL;
    }
    return walker;
}

void unspool_walker_free(struct unspool_walker *walker)
{
    if (!walker)
        return;
    rule_cache_destroy(&walker->rule_cache);
    memo_clear(&walker->call_paths);
    memo_clear(&walker->generated_rules);
    memo_clear(&walker->pointer_only);
    memo_clear(&walker->lenders);
    memo_clear(&walker->short_skids.memo);
    memo_clear(&walker->long_skids.memo);
    code_memos_clear(&walker->code_memos);
    munmap(walker, sizeof *walker);
}

static struct site absent_site(enum unspool_stop reason)
{
    return (struct site){.kind = SITE_ABSENT, .key = reason};
}

static bool is_readable(const struct cache *cache, const struct arch *arch)
{
    return arch && (!cache->arch || arch == cache->arch);
}

static struct site orc_site(const struct cache *cache, uint64_t entry, struct pc pc)
{
    const struct arch *arch = orc_entry_arch(entry);
    if (!is_readable(cache, arch))
        return absent_site(arch ? UNSPOOL_STOP_UNKNOWN_ARCH : UNSPOOL_STOP_DAMAGED_INFO);
    return (struct site){.kind = SITE_ORC,
                         .key = pc.is_interrupted ? arch->orc->when_interrupted(entry) : entry};
}

static struct site find_site(const struct cache *cache, struct pc pc)
{
    struct unspool_mapping mapping = {0};
    if (!cache->space->find(cache->space->context, pc_lookup_address(pc), &mapping))
        return absent_site(UNSPOOL_STOP_BAD_ADDRESS);
    if (mapping.orc_entry)
        return orc_site(cache, mapping.orc_entry, pc);
    if (!mapping.module)
        return absent_site(mapping.absence == UNSPOOL_STOP_ROOT ? UNSPOOL_STOP_NO_INFO
                                                                : mapping.absence);
    if (!is_readable(cache, mapping.module->arch))
        return absent_site(UNSPOOL_STOP_UNKNOWN_ARCH);
    return (struct site){
        .kind = pc.is_interrupted ? SITE_INTERRUPTED : SITE_RETURN,
        .module = mapping.module,
        .key = pc.value - mapping.start + mapping.offset,
    };
}

static bool find_link_time_pc(const struct site *site, struct pc *pc)
{
    *pc = (struct pc){site->key, site->kind == SITE_INTERRUPTED};
    uint64_t offset = pc_lookup_address(*pc), address;
    if (!site->module || !module_address_of_offset(site->module, offset, &address))
        return false;
    pc->value += address - offset;
    return true;
}

static struct routine compile(const struct site *site, struct rule *rule)
{
    struct pc pc;
    *rule = (struct rule){0};
    if (find_link_time_pc(site, &pc)) {
        if (!site->ignores_tables)
            return module_find_rule(site->module, pc, rule);
        module_analyse(site->module, pc, rule);
    } else if (site->module) {
        rule_set_stop(rule, UNSPOOL_STOP_BAD_ADDRESS);
    } else if (site->kind == SITE_ORC) {
        if (tables_find_rule(&(struct table_query){.orc_entry = site->key}, rule) != TABLE_FOUND)
            rule_set_stop(rule, UNSPOOL_STOP_DAMAGED_INFO);
    } else if (site->key == UNSPOOL_STOP_NO_INFO) {
        rule->kind = RULE_UNKNOWN;
    } else {
        rule_set_stop(rule, site->key);
    }
    return (struct routine){0};
}

// The kernel and libraries of coroutines plant return addresses that follow no call.
static bool may_be_planted(const struct rule *rule)
{
    return rule->kind == RULE_SIGNAL || rule_is_root(rule);
}

// For an indirect call: what stands in place of the number of its destination.
static uint32_t find_pointer(struct unspool_walker *walker, struct unspool_module *module,
                             struct routine routine, uint64_t return_address,
                             const struct rule *rule)
{
    struct spill_slot slot;
    if (module_find_spill_slot(module, &walker->code_memos.exits, routine, return_address, rule,
                               &slot) &&
        slot.offset == (int16_t)(slot.offset / 8) * 8)
        return ID_SPILLED | (slot.is_from_fp ? ID_FROM_FP : 0) | (uint16_t)(slot.offset / 8);
    unsigned number;
    if (module_find_call_register(module, routine, return_address, rule, &number))
        return ID_IN_REGISTER | number;
    return ID_POINTER;
}

// False if the rule cache has no room.
static bool learn_facts(struct unspool_walker *walker, struct site *site, const struct rule *rule,
                        struct routine routine)
{
    struct rule_cache *ids = &walker->rule_cache;
    struct unspool_module *module = site->module;
    bool is_unmapped = rule->kind == RULE_STOP && rule->stop == UNSPOOL_STOP_BAD_ADDRESS;
    struct site_facts *facts = &site->facts;
    *facts = (struct site_facts){.verdict = is_unmapped ? VERDICT_UNMAPPED : VERDICT_RETURN_ADDRESS,
                                 .entered = is_unmapped ? ID_NO_CALL : ID_ANY,
                                 .function = ID_NO_FILE,
                                 .has_module = module != NULL};
    struct pc pc;
    if (site->ignores_tables || !find_link_time_pc(site, &pc))
        return true;
    bool is_known = routine.end || module_find_routine(module, pc_lookup_address(pc), &routine);
    facts->function = rule_cache_id(ids, module, is_known ? routine.start : UINT64_MAX);
    struct branch call =
        pc.is_interrupted ? (struct branch){0} : module_call_before(module, pc.value);
    if (!call.kind || !module->arch->call_before)
        facts->verdict = !pc.is_interrupted && module_is_planted(module, pc.value)
                             ? VERDICT_RETURN_ADDRESS
                             : VERDICT_FOLLOWS_NO_CALL;
    if (call.kind == BRANCH_JUMP || call.kind == BRANCH_SLOT) {
        facts->entered = rule_cache_id(ids, module, call.to);
        return facts->entered && facts->function;
    }
    if (!call.kind)
        facts->entered = may_be_planted(rule) ? ID_ANY : ID_NO_CALL;
    else if (is_known && !call.may_be_direct)
        facts->entered = find_pointer(walker, module, routine, pc.value, rule);
    return facts->function;
}

static void empty_caches(struct unspool_walker *walker)
{
    rule_cache_empty(&walker->rule_cache);
    memo_clear(&walker->call_paths);
    memset(walker->sets, 0, sizeof walker->sets);
    memset(walker->checked_calls, 0, sizeof walker->checked_calls);
    memset(walker->plain_pairs, 0, sizeof walker->plain_pairs);
    memset(walker->plain_callees, 0, sizeof walker->plain_callees);
    walker->era++;
}

static const struct cached_rule *find_or_compile(struct unspool_walker *walker, struct site *site)
{
    struct rule_cache *rules = &walker->rule_cache;
    if (!rule_cache_find(rules, site)) {
        struct rule rule;
        struct routine routine = compile(site, &rule);
        while (!learn_facts(walker, site, &rule, routine) || !rule_cache_add(rules, site, &rule))
            empty_caches(walker);
    }
    return &rules->rules[site->facts.rule];
}

const struct cached_rule *cache_analyse(const struct cache *cache, struct pc pc)
{
    struct site site = find_site(cache, pc);
    site.ignores_tables = true;
    return find_or_compile(cache->walker, &site);
}

struct cache_entry *cache_fill(const struct cache *cache, struct pc pc)
{
    struct unspool_walker *walker = cache->walker;
    // The hashed tables are soon touched all over, and two faults for each page would cost more.
    if (!walker->rule_cache.site_count)
        madvise(walker, offsetof(struct unspool_walker, checked_links), MADV_POPULATE_WRITE);
    struct site site = find_site(cache, pc);
    const struct rule *rule = &find_or_compile(walker, &site)->rule;
    struct cache_entry *ways =
        cache_set_of(walker->sets[pc.is_interrupted], cache->tag, pc.value)->ways;
    ways[1] = ways[0];
    ways[0] = (struct cache_entry){
        .pc = pc.value,
        .tag = cache->tag,
        .quick = cache->arch ? quick_rule_from(rule, cache->arch) : (struct quick_rule){0},
        .facts = site.facts,
    };
    return &ways[0];
}

struct unspool_module *cache_locate(const struct cache *cache, struct pc pc, uint64_t *address)
{
    struct site site = find_site(cache, pc);
    if (!find_link_time_pc(&site, &pc))
        return NULL;
    *address = pc.value;
    return site.module;
}
