// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/download.h"

#include "base/diag.h"
#include "base/guard.h"
#include "binaries/cache_location.h"
#include "binaries/elf_file.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

enum {
    DEFAULT_PATIENCE_SECONDS = 10,
    REPORT_INTERVAL_SECONDS = 2,
};

struct downloader {
    pthread_mutex_t lock;
    bool was_loaded, has_given_up, has_failed;
    debuginfod_client *client;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find[2]; // by kind
    gint64 patience;
    uid_t user; // in whose home the library keeps its cache

    // The transfer that is under way.
    const char *name;
    long received;
    gint64 received_at, reported_at;
};

// The library brings curl and TLS with it, which would slow down every start if it were linked.
#define LOAD(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

static int watch_progress(debuginfod_client *client, long received, long total)
{
    struct downloader *waiting = LOAD(debuginfod_get_user_data)(client);
    gint64 now = g_get_monotonic_time();
    if (received != waiting->received) {
        waiting->received = received;
        waiting->received_at = now;
    }
    if (total > 0 && now - waiting->reported_at > REPORT_INTERVAL_SECONDS * G_TIME_SPAN_SECOND) {
        g_autofree char *size = g_format_size(total);
        diag_note("downloading for %s: %.0f%% of %s", waiting->name,
                  100.0 * (double)received / (double)total, size);
        waiting->reported_at = now;
    }
    waiting->has_given_up = now - waiting->received_at > waiting->patience;
    return waiting->has_given_up;
}

static void load_library(struct downloader *downloader)
{
    downloader->was_loaded = true;
    if (!dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_GLOBAL)) {
        diag_warn("DEBUGINFOD_URLS is set, but %s; install libdebuginfod", dlerror());
        return;
    }
    downloader->end = LOAD(debuginfod_end);
    downloader->find[DOWNLOAD_EXECUTABLE] = LOAD(debuginfod_find_executable);
    downloader->find[DOWNLOAD_DEBUG_FILE] = LOAD(debuginfod_find_debuginfo);
    downloader->client = LOAD(debuginfod_begin)();
    if (downloader->client) {
        LOAD(debuginfod_set_user_data)(downloader->client, downloader);
        LOAD(debuginfod_set_progressfn)(downloader->client, watch_progress);
    }
}

struct downloader *downloader_new(void)
{
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    g_autofree char *caches = caches_directory();
    g_autofree char *cache =
        g_canonicalize_filename(g_getenv("DEBUGINFOD_CACHE_PATH") ?: caches, NULL);
    uid_t user = user_in_control_of(cache);
    if (!user_can_be_acted_as(user)) {
        diag_warn("debuginfod is not asked, since %s is another user's; set DEBUGINFOD_CACHE_PATH",
                  cache);
        return NULL;
    }
    guint64 seconds = DEFAULT_PATIENCE_SECONDS;
    g_ascii_string_to_unsigned(g_getenv("DEBUGINFOD_TIMEOUT") ?: "", 10, 1, INT_MAX, &seconds,
                               NULL);
    struct downloader *downloader = g_new0(struct downloader, 1);
    pthread_mutex_init(&downloader->lock, NULL);
    downloader->user = user;
    downloader->patience = seconds * G_TIME_SPAN_SECOND;
    return downloader;
}

void downloader_free(struct downloader *downloader)
{
    if (downloader && downloader->client)
        downloader->end(downloader->client);
    g_free(downloader);
}

int downloader_fetch(struct downloader *downloader, enum download_kind kind,
                     const struct build_id *id, const char *name)
{
    if (!downloader || !id->size)
        return -1;
    LOCK_FOR_SCOPE(&downloader->lock);
    if (!downloader->was_loaded)
        load_library(downloader);
    if (!downloader->client || downloader->has_given_up)
        return -1;

    downloader->name = name;
    downloader->received = 0;
    downloader->received_at = g_get_monotonic_time();
    downloader->reported_at = 0;
    g_autofree char *path = NULL;
    AS_USER_FOR_SCOPE(downloader->user);
    int fd = downloader->find[kind](downloader->client, id->bytes, id->size, &path);
    if (fd >= 0) {
        downloader->has_given_up = false;
        fd = file_if_build_id(fd, id);
        if (fd < 0) {
            diag_warn("debuginfod sent a file for %s that lacks its build id, so it is not used",
                      name);
            unlink(path); // or the library's cache would give it again, whatever the server says
        }
        return fd;
    }
    // One silent server must not cost a wait for every file.
    downloader->has_given_up |= fd == -ETIME;
    if (downloader->has_given_up)
        diag_warn("debuginfod timed out on %s, so some names may be missing; "
                  "DEBUGINFOD_TIMEOUT sets the seconds to wait",
                  name);
    else if (fd != -ENOENT && !downloader->has_failed)
        diag_warn("debuginfod failed on %s (%s), so some names may be missing; check "
                  "DEBUGINFOD_URLS",
                  name, g_strerror(-fd));
    downloader->has_failed |= fd != -ENOENT;
    return -1;
}
