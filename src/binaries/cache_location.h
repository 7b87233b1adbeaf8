// SPDX-License-Identifier: GPL-3.0-or-later
// Which directory is our cache, and with whose rights it is used. Only root can have two.
#pragma once

#include "base/user.h"

struct cache_location {
    char *directory; // NULL if there is none
    uid_t user;      // as base/user.h has it
};

struct cache_locations {
    // Another user's: the one who ran sudo, or whose HOME we were left with.
    struct cache_location shared;
    bool shares_everything; // that user has the rights of root anyway
    struct cache_location own;
};

struct cache_locations cache_locations_find(void);
void cache_locations_clear(struct cache_locations *locations);
#define OWNED_CACHE_LOCATIONS CLEANUP(cache_locations_clear) struct cache_locations

// Creates the directory if need be. Returns 0 if it can be written in, or an errno.
int cache_location_prepare(const struct cache_location *location);
// Where a copy of this file belongs, or with -1, what is no copy of a file.
const struct cache_location *cache_location_for(const struct cache_locations *locations, int fd);

// $HOME, or the like. Never NULL.
const char *home_directory(void);
// $XDG_CACHE_HOME, or its default.
char *caches_directory(void);
