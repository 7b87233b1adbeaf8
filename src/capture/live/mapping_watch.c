// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/mapping_watch.h"

#include "base/channel.h"
#include "base/parallel.h"
#include "binaries/live_copy.h"
#include "capture/live/file_stamp.h"
#include "process/mapped_file.h"

#include <stdatomic.h>
#include <sys/stat.h>

// Both channels carry copies of records.
struct mapping_watch {
    struct binaries *binaries;
    struct channel submitted; // NULL ends it
    struct channel finished;
    int32_t submitted_pid, collected_pid; // for is_of_interest(), one for each thread
    pthread_t thread;
    struct idmap variants;
    atomic_bool has_news;
};

static bool has_file(const struct mmap_record *mmap)
{
    return mmap->inode || mmap->build_id.size;
}

// Of a run of anonymous mappings by one process, only the first is.
static bool is_of_interest(const struct record *record, int32_t *generating_pid)
{
    struct mmap_record mmap;
    if (!record->bytes || record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap) ||
        mmap.is_kernel)
        return false;
    if (has_file(&mmap)) {
        *generating_pid = 0;
        return true;
    }
    if (!mmap.is_executable || !g_str_equal(mmap.path, "//anon") || *generating_pid == mmap.pid)
        return false;
    *generating_pid = mmap.pid;
    return true;
}

// The files that name generated code must be this user's, and the process may soon be gone.
static void mark_user(struct record *record, int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    struct stat status;
    if (stat(path, &status) == 0)
        mmap_record_set_generation(record, MMAP_HAS_USER | status.st_uid);
}

static void look_at(struct mapping_watch *watch, struct perf_event_header *copy)
{
    struct cursor bytes = cursor_over(copy, copy->size);
    struct record record;
    struct mmap_record mmap;
    struct file_identity identity;
    if (!record_parse(&bytes, NULL, &record))
        return;
    file_stamp_mark(&record);
    file_variant_mark(&record, &watch->variants);
    if (!mmap_record_parse(&record, &mmap))
        return;
    if (!has_file(&mmap))
        mark_user(&record, mmap.pid);
    else if (mmap.is_executable && file_of_mmap(&mmap, &identity) &&
             binaries_catch(watch->binaries, &identity))
        watch->has_news = true;
}

static void *run(void *argument)
{
    struct mapping_watch *watch = argument;
    thread_ask_for_prompt_turns();
    for (void *copy; (copy = channel_receive(&watch->submitted));) {
        look_at(watch, copy);
        channel_send(&watch->finished, copy);
    }
    return NULL;
}

struct error *mapping_watch_start(struct binaries *binaries, struct mapping_watch **result)
{
    g_autofree struct mapping_watch *watch = g_new(struct mapping_watch, 1);
    *watch = (struct mapping_watch){
        .binaries = binaries, .submitted = CHANNEL_INIT, .finished = CHANNEL_INIT};
    int errnum = pthread_create(&watch->thread, NULL, run, watch);
    if (errnum)
        return error_from_errno(errnum, "cannot start a thread");
    *result = g_steal_pointer(&watch);
    return NULL;
}

void mapping_watch_free(struct mapping_watch *watch)
{
    channel_send(&watch->submitted, NULL);
    pthread_join(watch->thread, NULL);
    g_queue_clear_full(&watch->finished.items, g_free);
    idmap_clear(&watch->variants);
    g_free(watch);
}

bool mapping_watch_submit(struct mapping_watch *watch, const struct record *record)
{
    if (!is_of_interest(record, &watch->submitted_pid))
        return false;
    channel_send(&watch->submitted, g_memdup2(record->bytes, record->size));
    return true;
}

bool mapping_watch_has_news(struct mapping_watch *watch)
{
    return atomic_exchange(&watch->has_news, false);
}

void mapping_watch_collect(struct mapping_watch *watch, struct record *record)
{
    if (!is_of_interest(record, &watch->collected_pid))
        return;
    g_autofree void *copy = channel_receive(&watch->finished);
    memcpy((void *)record->bytes, copy, record->size);
}
