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

struct stored_rule {
    struct rule rule;
    uint32_t changed_registers;
};

struct store {
    struct site *sites; // open addressing
    uint32_t site_count, site_capacity;
    struct stored_rule *rules;
    uint32_t *rule_table; // open addressing, twice as long as `rules`; holds an index plus one
    uint32_t rule_count, rule_capacity;
};

bool store_init(struct store *store);
void store_destroy(struct store *store);
void store_empty(struct store *store);

// Sets `site->rule` if the site is there.
bool store_find(const struct store *store, struct site *site);
// Sets `site->rule`, and may move the rules. False if there is no room until the store is emptied.
bool store_add(struct store *store, struct site *site, const struct rule *rule);
