// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/cache_location.h"

#include "base/same_file.h"
#include "binaries/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

// GLib's functions for these directories remember them under a lock that ThreadSanitizer cannot
// see.
const char *home_directory(void)
{
    const char *home = g_getenv("HOME") ?: g_get_home_dir();
    return g_path_is_absolute(home) ? home : "/";
}

// A relative path would leave copies of binaries in whichever directory the user is in.
static const char *chosen_caches(void)
{
    const char *caches = g_getenv("XDG_CACHE_HOME") ?: "";
    return g_path_is_absolute(caches) ? caches : NULL;
}

char *caches_directory(void)
{
    const char *chosen = chosen_caches();
    return chosen ? g_strdup(chosen) : g_build_filename(home_directory(), ".cache", NULL);
}

static char *usual_directory_of(uid_t user)
{
    g_autofree char *home = user_home(user);
    return home ? g_build_filename(home, ".cache", "unspool", NULL) : NULL;
}

static bool could_create(uid_t user, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!g_file_test(parent, G_FILE_TEST_EXISTS) && !g_str_equal(parent, path))
        return could_create(user, parent);
    AS_USER_FOR_SCOPE(user);
    return faccessat(AT_FDCWD, parent, W_OK | X_OK, AT_EACCESS) == 0;
}

// The environment names no cache of a user's, but it is the user who will read the recording.
static void follow_sudo(struct cache_locations *locations, uid_t sudoer)
{
    g_autofree char *roots = usual_directory_of(0), *theirs = usual_directory_of(sudoer);
    const char *named = locations->own.directory;
    if (!chosen_caches() && g_strcmp0(named, roots) == 0) { // sudo has set HOME to root's
        if (theirs && user_in_control_of(theirs))
            locations->shared = (struct cache_location){g_steal_pointer(&theirs), sudoer};
    } else if (!g_file_test(named, G_FILE_TEST_EXISTS) && could_create(sudoer, named)) {
        locations->shared = (struct cache_location){locations->own.directory, sudoer};
        locations->own.directory = g_steal_pointer(&roots);
    }
}

struct cache_locations cache_locations_find(void)
{
    g_autofree char *caches = caches_directory();
    char *named = g_build_filename(caches, "unspool", NULL);
    uid_t owner = user_in_control_of(named), sudoer = user_behind_sudo();
    struct cache_locations locations = {.own.directory = owner ? usual_directory_of(0) : named};
    if (owner && user_can_be_acted_as(owner))
        locations.shared = (struct cache_location){named, owner};
    else if (owner)
        g_free(named);
    else if (sudoer)
        follow_sudo(&locations, sudoer);
    locations.shares_everything = sudoer && locations.shared.user == sudoer;
    return locations;
}

void cache_locations_clear(struct cache_locations *locations)
{
    g_free(locations->shared.directory);
    g_free(locations->own.directory);
}

int cache_location_prepare(const struct cache_location *location)
{
    if (!location->directory)
        return ENOENT;
    AS_USER_FOR_SCOPE(location->user);
    return g_mkdir_with_parents(location->directory, 0700) == 0 &&
                   faccessat(AT_FDCWD, location->directory, W_OK | X_OK, AT_EACCESS) == 0
               ? 0
               : errno;
}

static bool may_read(uid_t user, int fd)
{
    g_autofree char *path = file_path(fd);
    AS_USER_FOR_SCOPE(user);
    OWNED_FD theirs = path ? file_open("%s", path) : -1;
    struct stat one, other;
    return theirs >= 0 && fstat(fd, &one) == 0 && fstat(theirs, &other) == 0 &&
           is_same_file(&one, &other);
}

const struct cache_location *cache_location_for(const struct cache_locations *locations, int fd)
{
    const struct cache_location *shared = &locations->shared;
    return shared->directory && (locations->shares_everything || may_read(shared->user, fd)) &&
                   cache_location_prepare(shared) == 0
               ? shared
               : &locations->own;
}
