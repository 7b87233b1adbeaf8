// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/accesses.h"

static const char *level_name(struct accesses *accesses, uint8_t level)
{
    return accesses->levels[level] = accesses->levels[level] ?: memory_level_name(level);
}

static const char *data_name(struct accesses *accesses, const struct unwound *unwound)
{
    accesses->names = accesses->names ?: data_names_new();
    return data_names_find(accesses->names, &unwound->task, unwound->sample.address);
}

uint32_t accesses_add(struct accesses *accesses, const struct unwound *unwound,
                      const struct event *event)
{
    const struct sample *sample = &unwound->sample;
    struct memory_access memory = sample_memory_access(unwound->record, sample);
    // The other events of a group were only read at this sample.
    if (event != unwound->record->event)
        memory.latency = 0;
    unsigned told = (sample->address ? ACCESS_DATA | ACCESS_ADDRESS : 0) |
                    (memory.level ? ACCESS_LEVEL : 0) | (memory.latency ? ACCESS_LATENCY : 0) |
                    (sample->cpu != NO_ID ? ACCESS_CPU : 0);
    told &= accesses->fields;
    vec_extend_to(&accesses->told, event->index + 1);
    accesses->told.items[event->index] |= told;

    uint8_t level = told & ACCESS_LEVEL ? memory.level : 0;
    struct access_key key = {
        .data = told & ACCESS_DATA ? data_name(accesses, unwound) : NULL,
        .level = level_name(accesses, level),
        .address = told & ACCESS_ADDRESS ? sample->address : 0,
        .cpu = told & ACCESS_CPU ? sample->cpu : NO_ID,
        .latency = told & ACCESS_LATENCY ? memory.latency : 0,
    };
    struct idmap *stage = accesses->stages;
    uint32_t id = idmap_intern(&stage[0], key.address, key.latency, stage[0].count);
    id = idmap_intern(&stage[1], (uintptr_t)key.data, id, stage[1].count);
    vec_extend_to(&accesses->all, 1);
    id = idmap_intern(&stage[2], (uint64_t)key.cpu << 32 | event->index << 8 | level, id,
                      accesses->all.count);
    return id == accesses->all.count ? vec_push(&accesses->all, key) : id;
}

void accesses_clear(struct accesses *accesses)
{
    vec_free(&accesses->all);
    vec_free(&accesses->told);
    g_clear_pointer(&accesses->names, data_names_free);
    for (size_t i = 0; i < G_N_ELEMENTS(accesses->levels); i++)
        g_free(accesses->levels[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(accesses->stages); i++)
        idmap_clear(&accesses->stages[i]);
}

uint32_t accesses_best_event(const struct accesses *accesses, const struct whole_events *events,
                             const struct selection *selection)
{
    unsigned needed = accesses->fields & ~(selection->weigh_latency ? 0 : ACCESS_LATENCY);
    for (size_t i = 0; needed & ~ACCESS_CPU && i < accesses->told.count; i++) {
        if (!(needed & ~accesses->told.items[i]))
            return events->of_part.items[i];
    }
    return NO_ID;
}

static struct error *refuse_lacking(unsigned lacking, const char *event)
{
    if (lacking & (ACCESS_DATA | ACCESS_ADDRESS))
        return error_new("the samples of %s have no data addresses; 'unspool record -e mem' keeps "
                         "them, and so does 'unspool record -d -e page-faults' on any machine",
                         event);
    if (lacking & (ACCESS_LEVEL | ACCESS_LATENCY))
        return error_new("the samples of %s have no %s; 'unspool record -e mem' keeps them on "
                         "processors that tell",
                         event, lacking & ACCESS_LEVEL ? "cache levels" : "latencies");
    return lacking ? error_new("the samples of %s do not say on which CPU they were taken; give "
                               "--sample-cpu to 'perf record'",
                               event)
                   : NULL;
}

static const char *clean_once(struct profile *profile, GHashTable *cleaned, const char *raw)
{
    const char *text = raw ? g_hash_table_lookup(cleaned, raw) : NULL;
    if (!text) {
        text = profile_string(profile, raw ?: "[unknown]");
        g_hash_table_insert(cleaned, (char *)raw, (char *)text);
    }
    return text;
}

static void copy_keys(const struct accesses *accesses, struct profile *profile)
{
    g_autoptr(GHashTable) cleaned = g_hash_table_new(NULL, NULL);
    VEC_FOREACH(raw, &accesses->all) {
        struct access_key key = *raw;
        key.data = clean_once(profile, cleaned, key.data);
        key.level = clean_once(profile, cleaned, key.level);
        vec_push(&profile->accesses, key);
    }
}

static struct error *filter(struct profile *profile, const name_list *names, bool of_levels)
{
    g_autofree bool *is_met = g_new0(bool, names->count + 1);
    VEC_FOREACH(bucket, &profile->buckets) {
        const struct access_key *key = &profile->accesses.items[bucket->access];
        bool passes = !names->count;
        for (size_t i = 0; i < names->count; i++) {
            if (of_levels ? !g_ascii_strcasecmp(names->items[i], key->level)
                          : g_str_equal(names->items[i], key->data))
                passes = is_met[i] = true;
        }
        bucket->stack = passes ? bucket->stack : NO_ID;
    }
    for (size_t i = 0; i < names->count; i++) {
        if (!is_met[i])
            return error_new("no sample has the %s '%s'; 'unspool report --sort %s' lists what "
                             "they have",
                             of_levels ? "level" : "data", names->items[i],
                             of_levels ? "level" : "data");
    }
    return NULL;
}

// A sample stands for a period's worth of accesses like it. As in perf, none takes no time at all.
static uint64_t weigh(const struct profile *profile, const struct bucket *bucket, uint64_t period)
{
    bool by_latency = profile->events.items[bucket->event].weighs_latency;
    return period * (by_latency ? MAX(profile->accesses.items[bucket->access].latency, 1) : 1);
}

struct error *accesses_apply(const struct accesses *accesses, const struct whole_events *events,
                             const struct selection *selection, struct profile *profile)
{
    if (!accesses->all.count)
        return NULL;
    bool prefers_latency = !selection->weigh_samples && !selection->weigh_periods;
    unsigned told = 0;
    for (size_t i = 0; i < accesses->told.count; i++) {
        uint32_t index = events->of_part.items[i];
        struct profile_event *event = &profile->events.items[index];
        event->has_latency |= accesses->told.items[i] & ACCESS_LATENCY;
        event->weighs_latency = event->has_latency && prefers_latency;
        told |= profile_shows(profile, index) ? accesses->told.items[i] : 0;
    }
    told |= selection->weigh_latency ? 0 : ACCESS_LATENCY;
    const char *shown = profile->events.items[profile->shown.items[0]].name;
    uint32_t better = accesses_best_event(accesses, events, selection);
    if (accesses->fields & ~told && better != NO_ID)
        return error_new(
            "the samples of %s do not tell that, but those of %s do; choose it with -e", shown,
            profile->events.items[better].name);
    TRY(refuse_lacking(accesses->fields & ~told, shown));

    copy_keys(accesses, profile);
    TRY(filter(profile, &selection->data, false));
    TRY(filter(profile, &selection->levels, true));
    VEC_FOREACH(bucket, &profile->buckets)
        bucket->weight = weigh(profile, bucket, bucket->weight);
    VEC_FOREACH(sample, &profile->timeline)
        sample->weight = weigh(profile, &profile->buckets.items[sample->bucket], sample->weight);
    return NULL;
}
