// SPDX-License-Identifier: LGPL-3.0-or-later
// The second level of a walker's cache: rules by file and file offset, so that all processes that
// map a file share them. Equal rules are kept once.
#pragma once

#include "unwind/frame/frame_state.h"
#include "unwind/pair_map.h"

enum verdict {
    VERDICT_UNMAPPED,
    VERDICT_FOLLOWS_NO_CALL, // as every interrupted address counts
    VERDICT_RETURN_ADDRESS,  // as far as its code can be seen
};

// A walker numbers the functions, stubs and slots that it meets. These are the other numbers.
enum {
    ID_ANY,     // a call of which nothing is known
    ID_POINTER, // a call through a pointer that is lost
    ID_NO_CALL, // in place of a call
    ID_NO_FILE, // all code that is in no file
    FIRST_ID,
    MAX_IDS = 1 << 19,
    // In place of a number: the call takes its destination from the word of the frame whose index
    // is in the low 16 bits.
    ID_SPILLED = 1 << 21,
    ID_FROM_FP = 1 << 20,
    // The same for the register whose number is in the low 8 bits.
    ID_IN_REGISTER = 1 << 19,
};

// What is known of an address, in one word. If a caller's `entered` is its callee's `function`, the
// call was a plain one, and there is nothing more to check.
struct site_facts {
    uint64_t entered : 22; // where the call before it leads
    uint64_t rule : 15;    // its index in the rule cache
    uint64_t verdict : 2;  // enum verdict
    uint64_t has_module : 1;
    uint64_t function : 22; // in which it lies
};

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
    struct site_facts facts; // once it is stored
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
    struct pair_map ids;
};

bool rule_cache_init(struct rule_cache *cache);
void rule_cache_destroy(struct rule_cache *cache);
void rule_cache_empty(struct rule_cache *cache);

// Sets `site->facts` if the site is there.
bool rule_cache_find(const struct rule_cache *cache, struct site *site);
// These two fail if there is no room until the cache is emptied. The first then gives ID_ANY.
uint32_t rule_cache_id(struct rule_cache *cache, const struct unspool_module *module,
                       uint64_t address);
// Sets `site->facts.rule`, and may move the rules.
bool rule_cache_add(struct rule_cache *cache, struct site *site, const struct rule *rule);
