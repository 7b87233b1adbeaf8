// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/metadata.h"

#include "perfdata/limits.h"
#include "perfdata/note.h"

enum {
    BUILD_ID_FIELD_SIZE = 24,
    EVENT_UPDATE_NAME = 2,
};

struct error *metadata_add_event(struct recording *recording, struct cursor attr, struct cursor ids)
{
    if (attr.failed || ids.failed || cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
        return error_new("the description of an event is damaged");
    if (recording->events.count == LIMIT_EVENTS)
        return error_new("it has more than the limit of %d events", LIMIT_EVENTS);
    if (recording->event_by_id.count + cursor_left(&ids) / 8 > LIMIT_EVENT_IDS)
        return error_new("it has more than the limit of %d counters", LIMIT_EVENT_IDS);
    struct perf_event_attr known = {0};
    cursor_copy(&attr, &known, MIN(cursor_left(&attr), sizeof known));
    struct event *event = recording_add_event(recording, &known, NULL);
    while (cursor_left(&ids) >= 8)
        recording_add_id(recording, event, cursor_u64(&ids));
    return NULL;
}

static void replace_string(char **string, const char *text)
{
    if (*text) {
        g_free(*string);
        *string = g_strdup(text);
    }
}

static void rename_event(struct event *event, const char *name)
{
    if (event)
        replace_string(&event->name, name);
}

static struct event *event_at(const struct recording *recording, uint32_t index)
{
    return index < recording->events.count ? recording->events.items[index] : NULL;
}

static const char *read_sized_string(struct cursor *section)
{
    struct cursor field = cursor_split(section, cursor_u32(section));
    return cursor_string(&field);
}

static void apply_build_id(struct recording *recording, const struct record *record)
{
    struct cursor body = record_body(record);
    cursor_u32(&body);
    const uint8_t *field = cursor_take(&body, BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(&body);
    if (body.failed)
        return;
    size_t size = record->misc & BUILD_ID_HAS_SIZE ? field[BUILD_ID_MAX] : BUILD_ID_MAX;
    bool is_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    vec_push(&recording->files,
             (struct listed_file){g_strdup(path), build_id_from(field, size), is_kernel});
}

static void apply_event_names(struct recording *recording, struct cursor section)
{
    uint32_t count = cursor_u32(&section), attr_size = cursor_u32(&section);
    for (uint32_t i = 0; i < count && !section.failed; i++) {
        cursor_take(&section, attr_size);
        uint64_t id_count = cursor_u32(&section);
        const char *name = read_sized_string(&section);
        struct cursor ids = cursor_split(&section, id_count * 8);
        rename_event(recording_find_event(recording, cursor_u64(&ids)) ?: event_at(recording, i),
                     name);
    }
}

bool metadata_wants_feature(unsigned feature)
{
    return feature == FEATURE_TRACING_DATA || feature == FEATURE_BUILD_ID ||
           feature == FEATURE_OS_RELEASE || feature == FEATURE_ARCH ||
           feature == FEATURE_EVENT_DESC || feature == FEATURE_SAMPLE_TIME;
}

void metadata_apply_feature(struct recording *recording, unsigned feature, struct cursor section)
{
    switch (feature) {
    case FEATURE_TRACING_DATA:
        g_bytes_unref(recording->tracing_data);
        recording->tracing_data = g_bytes_new(section.at, cursor_left(&section));
        break;
    case FEATURE_BUILD_ID:
        for (struct record entry; record_parse(&section, NULL, &entry);)
            apply_build_id(recording, &entry);
        break;
    case FEATURE_OS_RELEASE:
        replace_string(&recording->os_release, read_sized_string(&section));
        break;
    case FEATURE_ARCH:
        replace_string(&recording->arch, read_sized_string(&section));
        break;
    case FEATURE_SAMPLE_TIME:
        recording->first_sample_time = cursor_u64(&section);
        recording->last_sample_time = cursor_u64(&section);
        break;
    case FEATURE_EVENT_DESC:
        apply_event_names(recording, section);
        break;
    default:
        break;
    }
}

static struct error *apply_note(struct recording *recording, struct note *note)
{
    uint32_t number = cursor_u32(&note->payload);
    if (note->kind == NOTE_EVENT_NAME)
        rename_event(event_at(recording, number), cursor_string(&note->payload));
    if (note->kind != NOTE_FORMAT)
        return NULL;
    if (number > NOTE_FORMAT_VERSION)
        return error_new(
            "it has format version %u, and this unspool reads up to %d; upgrade unspool", number,
            NOTE_FORMAT_VERSION);
    recording->is_ours = true;
    replace_string(&recording->arch, cursor_string(&note->payload));
    replace_string(&recording->os_release, cursor_string(&note->payload));
    return NULL;
}

struct error *metadata_apply_record(struct recording *recording, const struct record *record)
{
    struct cursor body = record_body(record);
    struct note note;
    switch (record->type) {
    case RECORD_HEADER_ATTR: {
        struct cursor size = cursor_slice(body, offsetof(struct perf_event_attr, size), 4);
        struct cursor attr = cursor_split(&body, cursor_u32(&size) ?: PERF_ATTR_SIZE_VER0);
        return metadata_add_event(recording, attr, body);
    }
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        metadata_apply_feature(recording, MIN(feature, UINT_MAX), body);
        return NULL;
    }
    case RECORD_BUILD_ID:
        apply_build_id(recording, record);
        return NULL;
    case RECORD_EVENT_UPDATE:
        if (cursor_u64(&body) == EVENT_UPDATE_NAME) {
            struct event *event = recording_find_event(recording, cursor_u64(&body));
            rename_event(event, cursor_string(&body));
        }
        return NULL;
    default:
        return note_parse(record, &note) ? apply_note(recording, &note) : NULL;
    }
}
