// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/attach.h"

#include "base/diag.h"
#include "base/procfs.h"

#include <errno.h>

enum {
    ATTEMPTS = 5
};

void threads_of_process(int32_t pid, thread_list *threads)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    OWNED_NUMBERS tids = {0};
    numbers_from_folder(folder, &tids);
    VEC_FOREACH(tid, &tids)
        vec_push(threads, (struct thread_ids){pid, *tid});
}

static struct error *find_process(int32_t tid, const char *kind, int32_t *pid)
{
    *pid = proc_status_number(tid, "Tgid", 0);
    if (!*pid)
        return error_new("there is no %s %d; 'ps -eL' lists those that are running", kind, tid);
    return NULL;
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_ids *first = left, *second = right;
    return COMPARE(first->pid, second->pid) ?: COMPARE(first->tid, second->tid);
}

static struct error *list_targets(const struct capture_options *options, thread_list *threads)
{
    CLEANUP(vec_cleanup) thread_list all = {0};
    int32_t pid = 0;
    VEC_FOREACH(named, &options->pids) {
        TRY(find_process(*named, "process", &pid));
        threads_of_process(pid, &all);
    }
    VEC_FOREACH(tid, &options->tids) {
        TRY(find_process(*tid, "thread", &pid));
        vec_push(&all, (struct thread_ids){pid, *tid});
    }
    vec_sort(&all, compare_threads);
    threads->count = 0;
    VEC_FOREACH(thread, &all) {
        if (!threads->count || thread->tid != vec_last(threads).tid)
            vec_push(threads, *thread);
    }
    return NULL;
}

static struct error *open_threads(struct sampling *sampling, const thread_list *threads)
{
    VEC_FOREACH(thread, threads) {
        struct error *error = sampling_add(sampling, thread->tid);
        if (error && error->errnum != ESRCH)
            return error;
        error_free(error);
    }
    return sampling->descriptors.count ? NULL : error_new("the target has already ended");
}

static size_t count_newcomers(const struct capture_options *options, const thread_list *known)
{
    CLEANUP(vec_cleanup) thread_list now = {0};
    VEC_FOREACH(pid, &options->pids)
        threads_of_process(*pid, &now);
    size_t count = 0;
    VEC_FOREACH(thread, &now)
        count += !bsearch(thread, known->items, known->count, sizeof *thread, compare_threads);
    return count;
}

// A thread that starts meanwhile may or may not inherit the events, and nothing tells which.
// Opening them on it could count it twice, so the cure is to start again.
struct error *attach_targets(const struct capture_options *options, struct sampling *sampling,
                             thread_list *threads)
{
    size_t newcomers = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        sampling_close(sampling);
        TRY(list_targets(options, threads));
        TRY(open_threads(sampling, threads));
        if (!(newcomers = count_newcomers(options, threads)))
            return NULL;
    }
    diag_warn("%zu threads started while the events were being opened, and may go unsampled",
              newcomers);
    return NULL;
}
