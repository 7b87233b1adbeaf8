// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/order.h"

#include "base/diag.h"
#include "perfdata/limits.h"

static size_t run_end(const record_list *list, size_t start)
{
    size_t end = start + 1;
    while (end < list->count && list->items[end - 1].time <= list->items[end].time)
        end++;
    return MIN(end, list->count);
}

// Each ring's records are in order already, so merging runs takes only a few passes.
static void sort_waiting(struct order *order)
{
    while (run_end(&order->waiting, 0) < order->waiting.count) {
        record_list from = order->waiting;
        vec_reserve(&order->scratch, from.count);
        struct record *to = order->scratch.items;
        for (size_t left = 0; left < from.count;) {
            size_t middle = run_end(&from, left), right = middle, end = run_end(&from, middle);
            while (left < middle || right < end) {
                bool left_first = right == end || (left < middle &&
                                                   from.items[left].time <= from.items[right].time);
                *to++ = from.items[left_first ? left++ : right++];
            }
            left = end;
        }
        order->waiting = order->scratch;
        order->waiting.count = from.count;
        order->scratch = from;
    }
}

static void ripen_until(struct order *order, uint64_t time)
{
    sort_waiting(order);
    while (order->ripe < order->waiting.count && order->waiting.items[order->ripe].time <= time)
        order->ripe++;
}

static void ripen_older_half(struct order *order)
{
    if (!order->has_warned && !order->source->recording->is_ours)
        diag_warn("the recording has too much between its rounds to sort at once; "
                  "samples near an exec or dlopen may be misplaced");
    order->has_warned = true;
    sort_waiting(order);
    order->ripe = order->waiting.count / 2;
}

static void drop_given(struct order *order)
{
    order->waiting.count -= order->given;
    memmove(order->waiting.items, order->waiting.items + order->given,
            order->waiting.count * sizeof *order->waiting.items);
    order->given = order->ripe = 0;
}

// Without sample_id_all only samples have a time, and the order of the file is all there is.
static bool can_wait(const struct record *record)
{
    return record->time && (!record->event || record->event->attr.sample_id_all);
}

void order_insert(struct order *order, const struct record *record)
{
    vec_push(&order->waiting, *record);
    order->waiting_bytes += record->size;
}

static void enqueue(struct order *order, const struct record *record)
{
    order_insert(order, record);
    if (record->type == PERF_RECORD_LOST && order->safe_time)
        order->loss_time = MAX(order->loss_time, record->time);
    order->latest_time = MAX(order->latest_time, record->time);
    if (order->waiting.count >= LIMIT_WAITING_RECORDS ||
        order->waiting_bytes >= LIMIT_WAITING_BYTES)
        ripen_older_half(order);
}

struct error *order_next(struct order *order, struct record *record)
{
    while (order->given == order->ripe) {
        if (order->given)
            drop_given(order);
        if (order->has_ended) {
            record->bytes = NULL;
            return NULL;
        }
        if (order->round.bytes) {
            *record = order->round;
            order->round.bytes = NULL;
            return NULL;
        }
        TRY(order->source->next(order->source, record));
        if (!record->bytes) {
            order->has_ended = true;
            ripen_until(order, UINT64_MAX);
            continue;
        }
        block_hold(record->block);
        record_identify(record, order->source->recording);
        if (record->type == RECORD_FINISHED_ROUND) {
            order->round = *record;
            ripen_until(order, order->safe_time);
            order->safe_time = order->latest_time;
        } else if (can_wait(record)) {
            enqueue(order, record);
        } else {
            return NULL;
        }
    }
    *record = order->waiting.items[order->given++];
    order->waiting_bytes -= record->size;
    return NULL;
}

void order_clear(struct order *order)
{
    for (size_t i = order->given; i < order->waiting.count; i++)
        block_release(order->waiting.items[i].block);
    if (order->round.bytes)
        block_release(order->round.block);
    vec_free(&order->waiting);
    vec_free(&order->scratch);
}
