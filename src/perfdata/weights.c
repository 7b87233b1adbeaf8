// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/weights.h"

void weights_update(struct weights *weights, const struct recording *recording,
                    const struct event *event, const struct sample *sample)
{
    const struct perf_event_attr *attr = &event->attr;
    weights->of_sample.count = 0;
    if (!(attr->sample_type & PERF_SAMPLE_READ) || !(attr->read_format & PERF_FORMAT_ID)) {
        vec_push(&weights->of_sample, (struct weight){event, sample->period});
        return;
    }
    // Inherited counters share their id, yet each thread reads its own.
    uint32_t thread = attr->inherit ? (uint32_t)sample->tid : 0;
    struct counter_reader reader = counter_reader_start(sample->counters, attr->read_format);
    for (struct counter counter; counter_reader_next(&reader, &counter);) {
        const struct event *member = recording_find_event(recording, counter.id);
        if (!member)
            continue;
        uint32_t index =
            idmap_intern(&weights->counter_index, counter.id, thread, weights->last_values.count);
        vec_extend_to(&weights->last_values, index + 1);
        uint64_t *last = &weights->last_values.items[index];
        // A counter falls only when a new thread has taken over an old one's tid.
        uint64_t increase = counter.value - (counter.value >= *last ? *last : 0);
        *last = counter.value;
        if (increase)
            vec_push(&weights->of_sample, (struct weight){member, increase});
    }
}

void weights_clear(struct weights *weights)
{
    vec_free(&weights->of_sample);
    idmap_clear(&weights->counter_index);
    vec_free(&weights->last_values);
}
