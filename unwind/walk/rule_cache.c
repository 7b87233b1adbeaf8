// SPDX-License-Identifier: LGPL-3.0-or-later
#include "rule_cache.h"

#include "unwind/frame/step.h"
#include "unwind/random_access.h"

#include <stdlib.h>

// The limits come to 32 MB of sites and 18 MB of rules. A C++ compiler needs a tenth of that.
enum {
    FIRST_SITE_CAPACITY = 1 << 10,
    MAX_SITE_CAPACITY = 1 << 20,
    FIRST_RULE_CAPACITY = 1 << 6,
    MAX_RULE_CAPACITY = 1 << 15,
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

// The place that holds `site`, or the empty one that would.
static struct site *site_place(const struct rule_cache *cache, const struct site *site)
{
    for (uint64_t i = mix(mix(0, (uintptr_t)site->module), site->key);; i++) {
        struct site *place = &cache->sites[i & (cache->site_capacity - 1)];
        if (!place->kind ||
            (place->key == site->key && place->module == site->module &&
             place->kind == site->kind && place->ignores_tables == site->ignores_tables))
            return place;
    }
}

static uint64_t mix_location(uint64_t hash, const struct location *location)
{
    uint64_t words[2];
    memcpy(words, location, sizeof words);
    return location->kind == LOCATION_SAME ? hash + 1 : mix(hash, words[0] + words[1]);
}

static bool rules_are_equal(const struct rule *a, const struct rule *b)
{
    size_t locations_size = sizeof *a - offsetof(struct rule, cfa);
    return a->kind == b->kind && a->method == b->method && a->stop == b->stop &&
           a->is_root_in_child == b->is_root_in_child && a->address_shift == b->address_shift &&
           a->deepest_frame == b->deepest_frame &&
           memcmp((const char *)a + offsetof(struct rule, cfa),
                  (const char *)b + offsetof(struct rule, cfa), locations_size) == 0;
}

static uint32_t *rule_place(const struct rule_cache *cache, const struct rule *rule)
{
    uint64_t hash = mix_location(mix_location(rule->stop, &rule->cfa), &rule->return_address);
    for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
        hash = mix_location(hash, &rule->registers[number]);
    for (;; hash++) {
        uint32_t *place = &cache->rule_table[hash & (2 * cache->rule_capacity - 1)];
        if (!*place || rules_are_equal(&cache->rules[*place - 1].rule, rule))
            return place;
    }
}

static bool grow_sites(struct rule_cache *cache)
{
    uint32_t old_capacity = cache->site_capacity;
    uint32_t capacity = old_capacity ? 2 * old_capacity : FIRST_SITE_CAPACITY;
    struct site *old = cache->sites;
    struct site *sites =
        capacity <= MAX_SITE_CAPACITY ? random_access_alloc(capacity, sizeof *sites) : NULL;
    if (!sites)
        return false;
    cache->sites = sites;
    cache->site_capacity = capacity;
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].kind)
            *site_place(cache, &old[i]) = old[i];
    free(old);
    return true;
}

static bool grow_rules(struct rule_cache *cache)
{
    uint32_t capacity = cache->rule_capacity ? 2 * cache->rule_capacity : FIRST_RULE_CAPACITY;
    uint32_t *table = capacity <= MAX_RULE_CAPACITY ? calloc(2 * capacity, sizeof *table) : NULL;
    struct cached_rule *rules = table ? reallocarray(cache->rules, capacity, sizeof *rules) : NULL;
    if (!rules) {
        free(table);
        return false;
    }
    free(cache->rule_table);
    cache->rule_table = table;
    cache->rules = rules;
    cache->rule_capacity = capacity;
    for (uint32_t i = 0; i < cache->rule_count; i++)
        *rule_place(cache, &rules[i].rule) = i + 1;
    return true;
}

bool rule_cache_init(struct rule_cache *cache)
{
    *cache = (struct rule_cache){0};
    return grow_sites(cache) && grow_rules(cache) && pair_map_reserve(&cache->ids);
}

void rule_cache_destroy(struct rule_cache *cache)
{
    free(cache->sites);
    free(cache->rules);
    free(cache->rule_table);
    pair_map_clear(&cache->ids);
}

void rule_cache_empty(struct rule_cache *cache)
{
    memset(cache->sites, 0, cache->site_capacity * sizeof *cache->sites);
    memset(cache->rule_table, 0, 2 * cache->rule_capacity * sizeof *cache->rule_table);
    cache->site_count = cache->rule_count = 0;
    pair_map_empty(&cache->ids);
}

bool rule_cache_find(const struct rule_cache *cache, struct site *site)
{
    const struct site *place = site_place(cache, site);
    site->facts = place->facts;
    return place->kind != 0;
}

uint32_t rule_cache_id(struct rule_cache *cache, const struct unspool_module *module,
                       uint64_t address)
{
    uint32_t id = pair_map_find(&cache->ids, (uintptr_t)module, address);
    if (id)
        return id;
    id = FIRST_ID + cache->ids.count;
    return id < MAX_IDS && pair_map_add(&cache->ids, (uintptr_t)module, address, id) ? id : ID_ANY;
}

bool rule_cache_add(struct rule_cache *cache, struct site *site, const struct rule *rule)
{
    if ((2 * cache->site_count >= cache->site_capacity && !grow_sites(cache)) ||
        (cache->rule_count == cache->rule_capacity && !grow_rules(cache)))
        return false;
    uint32_t *place = rule_place(cache, rule);
    if (!*place) {
        cache->rules[cache->rule_count] = (struct cached_rule){*rule, rule_changed_registers(rule)};
        *place = ++cache->rule_count;
    }
    site->facts.rule = *place - 1;
    *site_place(cache, site) = *site;
    cache->site_count++;
    return true;
}
