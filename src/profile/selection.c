// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/selection.h"

bool sample_filter_allows_task(const struct sample_filter *filter, const struct task *task)
{
    bool by_pid = !filter->pids.count, by_tid = !filter->tids.count, by_comm = !filter->comms.count;
    VEC_FOREACH(pid, &filter->pids)
        by_pid |= *pid == task->pid;
    VEC_FOREACH(tid, &filter->tids)
        by_tid |= *tid == task->tid;
    VEC_FOREACH(comm, &filter->comms)
        by_comm |= g_str_equal(*comm, task->comm);
    return by_pid && by_tid && by_comm;
}

struct error *selection_find_events(const struct selection *selection,
                                    const struct recording *recording, struct whole_events *events)
{
    OWNED_VEC(const char *) names = {0};
    if (selection->event)
        vec_push(&names, selection->event);
    VEC_FOREACH(name, &selection->more_events)
        vec_push(&names, *name);
    return whole_events_find(recording, names.items, names.count, events);
}

void selection_clear(struct selection *selection)
{
    struct sample_filter *filter = &selection->filter;
    g_clear_pointer(&selection->hide, g_regex_unref);
    g_clear_pointer(&selection->focus, g_regex_unref);
    VEC_FOREACH(comm, &filter->comms)
        g_free(*comm);
    vec_free(&selection->more_events);
    vec_free(&selection->data);
    vec_free(&selection->levels);
    vec_free(&filter->comms);
    vec_free(&filter->pids);
    vec_free(&filter->tids);
}
