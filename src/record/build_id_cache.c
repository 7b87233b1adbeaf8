// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/build_id_cache.h"

#include "base/channel.h"
#include "base/diag.h"
#include "base/parallel.h"
#include "binaries/cache.h"
#include "binaries/debug_sections.h"
#include "binaries/live_copy.h"
#include "symbols/dwarf/companions.h"

enum {
    WARNINGS_MAX = 5,
    TRIMS_PER_BOUND = 16, // so the cache outgrows its bound by a sixteenth and one program at most
};

struct build_id_cache {
    struct background copier;
    struct channel to_copy; // binaries, and at last NULL
    uint64_t untrimmed;     // bytes that may have been added since the last trimming
    size_t failures;
};

struct companions {
    uint64_t size;
    struct error *error;
};

static bool keep_companion(void *context, int fd, const struct build_id *key, const char *part,
                           const char *path G_GNUC_UNUSED)
{
    struct companions *companions = context;
    companions->size += file_size(fd);
    companions->error = companions->size > cache_bound() / 2
                            ? error_new("they would fill the cache; raise UNSPOOL_CACHE_MIB")
                            : cache_store(key, part, fd);
    return !companions->error;
}

// It reads the cache's copies, which cannot change meanwhile.
static struct error *keep_companions(struct build_id_cache *cache, struct binary *binary)
{
    struct build_id key = binary_key(binary);
    struct companions companions = {0};
    for (size_t i = 0; i < 2 && !companions.error; i++) {
        OWNED_FD fd = i ? cache_open_own(&key, "debug") : binary_open_kept(binary);
        g_autoptr(Elf) elf = elf_peek(fd);
        cache->untrimmed += MAX(file_size(fd), 0);
        if (elf_find_debug_section(elf, "info"))
            dwarf_visit_companions(binary, fd, keep_companion, &companions);
    }
    cache->untrimmed += companions.size;
    return error_wrap(companions.error, "its .dwo, .dwp or dwz files");
}

static struct error *keep(struct build_id_cache *cache, struct binary *binary)
{
    if (binary_state(binary) != BINARY_FOUND)
        return error_new("%s", binary_problem(binary));
    if (!cache_bound())
        return NULL;
    return error_wrap(binary_keep(binary) ?: keep_companions(cache, binary),
                      "cannot keep a copy of %s", binary_path(binary));
}

static void warn(struct build_id_cache *cache, struct error *error)
{
    if (error && ++cache->failures <= WARNINGS_MAX)
        diag_warn("%s", error->message);
    error_free(error);
}

static void *copy_binaries(void *argument)
{
    struct build_id_cache *cache = argument;
    warn(cache, cache_check_sharing());
    for (struct binary *binary; (binary = channel_receive(&cache->to_copy));) {
        warn(cache, keep(cache, binary));
        binary_release(binary);
        if (cache->untrimmed > cache_bound() / TRIMS_PER_BOUND) {
            cache_trim();
            cache->untrimmed = 0;
        }
    }
    return NULL;
}

struct build_id_cache *build_id_cache_new(void)
{
    struct build_id_cache *cache = g_new(struct build_id_cache, 1);
    *cache = (struct build_id_cache){.to_copy = CHANNEL_INIT};
    background_start(&cache->copier, copy_binaries, cache);
    return cache;
}

void build_id_cache_free(struct build_id_cache *cache)
{
    channel_send(&cache->to_copy, NULL);
    background_finish(&cache->copier);
    if (cache->failures > WARNINGS_MAX)
        diag_warn("%zu more files could not be kept", cache->failures - WARNINGS_MAX);
    g_free(cache);
}

void build_id_cache_add(struct build_id_cache *cache, struct binary *binary)
{
    channel_send(&cache->to_copy, binary);
}
