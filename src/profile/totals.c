// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/totals.h"

// Numbers the groups: each key splits those that the keys before it made.
static uint32_t split(struct idmap *groups, uint32_t group, uint64_t value)
{
    return idmap_intern(groups, value, group, groups->count + 1);
}

static uint32_t group_of_bucket(struct idmap *groups, const struct profile *profile,
                                const struct bucket *bucket, const struct total_keys *keys)
{
    const struct thread *thread = &profile->threads.items[bucket->thread];
    const struct access_key *access = profile_access(profile, bucket->access);
    uint32_t group = 0;
    for (size_t i = 0; i < keys->count; i++) {
        switch (keys->items[i]) {
        case KEY_COMM:
            group = split(groups, group, (uintptr_t)thread->comm);
            break;
        case KEY_PID:
        case KEY_TID:
            group = split(groups, group, keys->items[i] == KEY_PID ? thread->pid : thread->tid);
            break;
        case KEY_DATA:
        case KEY_LEVEL:
            group = split(groups, group,
                          (uintptr_t)(keys->items[i] == KEY_DATA ? access->data : access->level));
            break;
        case KEY_ADDRESS:
        case KEY_CPU:
            group = split(groups, group, keys->items[i] == KEY_CPU ? access->cpu : access->address);
            break;
        default:
            break;
        }
    }
    return group;
}

static uint32_t group_of_frame(struct idmap *groups, const struct profile *profile,
                               const struct frame *frame, const struct total_keys *keys)
{
    const struct function *function = &profile->functions.items[frame->function];
    uint32_t group = 0;
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->items[i] == KEY_DSO)
            group = split(groups, group, (uintptr_t)function_file_or_marker(profile, function));
        else if (keys->items[i] == KEY_SYMBOL)
            group = split(groups, group, (uintptr_t)function->name);
        else if (keys->items[i] == KEY_SRCLINE)
            group = split(groups, split(groups, group, (uintptr_t)frame->file),
                          frame->file ? frame->line : 0);
    }
    return group;
}

struct totals *totals_new(const struct profile *profile, uint32_t event,
                          const struct total_keys *keys)
{
    OWNED_IDMAP groups = {0};
    g_autofree uint32_t *frame_groups = g_new(uint32_t, profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++)
        frame_groups[i] = group_of_frame(&groups, profile, &profile->frames.items[i], keys);

    struct totals *totals = g_new0(struct totals, 1);
    size_t width = MAX(profile->shown.count, 1);
    OWNED_IDMAP row_ids = {0};
    OWNED_VEC(const struct bucket *) last_counted = {0};
    VEC_FOREACH(bucket, &profile->buckets) {
        uint32_t column = profile_column(profile, event, bucket->event);
        if (column == NO_ID)
            continue;
        uint32_t group = group_of_bucket(&groups, profile, bucket, keys);
        uint64_t latency = profile_access(profile, bucket->access)->latency * bucket->samples;
        for (uint32_t stack = bucket->stack; stack != NO_ID;
             stack = profile->stacks.items[stack].caller) {
            uint32_t frame = profile->stacks.items[stack].frame;
            uint32_t id = idmap_intern(&row_ids, frame_groups[frame], group, totals->rows.count);
            if (id >= totals->rows.count)
                vec_push(&totals->rows, (struct total){.thread = bucket->thread,
                                                       .frame = frame,
                                                       .access = bucket->access});
            vec_extend_to(&last_counted, id + 1);
            if (last_counted.items[id] == bucket)
                continue;
            last_counted.items[id] = bucket;
            vec_extend_to(&totals->columns, (id + 1) * width);
            row_weight_add(&totals->columns.items[id * width + column], bucket,
                           stack == bucket->stack);
            totals->rows.items[id].latency += column ? 0 : latency;
            if (!frame_groups[frame]) // no key tells frames apart
                break;
        }
    }
    VEC_FOREACH(row, &totals->rows) {
        row->columns = totals->columns.items + (row - totals->rows.items) * width;
        row->self = row->columns->self;
        row->self_samples = row->columns->self_samples;
        row->total = row->columns->total;
        row->samples = row->columns->samples;
    }
    return totals;
}

void totals_free(struct totals *totals)
{
    vec_free(&totals->rows);
    vec_free(&totals->columns);
    g_free(totals);
}
