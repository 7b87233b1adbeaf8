// SPDX-License-Identifier: LGPL-3.0-or-later
// The second level of a walker's cache: rules by file and file offset, so that all processes that
// map a file share them. Equal rules are kept once.
#pragma once

#include "unwind/frame/frame_state.h"

// Everything that a rule depends on.
struct site {
    struct unspool_module *module;
    uint64_t key;
    enum __attribute__((packed)) {
        SITE_RETURN = 1,  // the key is a file offset
        SITE_INTERRUPTED, // the same
        SITE_ORC,         // the key is an ORC entry
        SITE_ABSENT,      // the key is the reason why there is no module
    } kind;
    bool ignores_tables;
    uint32_t rule; // its index, once stored
};

struct cached_rule {
    struct rule rule;
    uint32_t changed_registers;
};

struct rule_cache {
    struct site *sites; // open addressing
    uint32_t site_count, site_capacity;
    struct cached_rule *rules;
    uint32_t *rule_table; // open addressing, twice as long as `rules`; holds an index plus one
    uint32_t rule_count, rule_capacity;
};

bool rule_cache_init(struct rule_cache *cache);
void rule_cache_destroy(struct rule_cache *cache);
void rule_cache_empty(struct rule_cache *cache);

// Sets `site->rule` if the site is there.
bool rule_cache_find(const struct rule_cache *cache, struct site *site);
// Sets `site->rule`, and may move the rules. False if there is no room until the cache is emptied.
bool rule_cache_add(struct rule_cache *cache, struct site *site, const struct rule *rule);
