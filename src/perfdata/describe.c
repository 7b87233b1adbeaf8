// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/describe.h"

#include "base/bytes.h"
#include "perfdata/metadata.h"
#include "perfdata/note.h"

#define MAGIC "PERFILE2"

enum {
    ATTR_SIZE = 128, // perf 6.1 refuses more
    NAME_MAX_SIZE = 4096,
    COMPRESSION_ZSTD = 1,
    // perf's room for the contents of one compressed record. It must be a number of whole pages.
    INFLATED_SIZE = (2 * COMPRESSION_PIECE + 0xffff) & ~0xffff,
    RECORD_ROOM = UINT16_MAX - 32,
};

_Static_assert(sizeof(struct perf_event_attr) >= ATTR_SIZE, "the kernel's headers are too old");

static void put_attr(GByteArray *bytes, const struct description *description, size_t index)
{
    struct perf_event_attr attr = description->attrs[index];
    attr.size = ATTR_SIZE;
    bytes_put(bytes, &attr, ATTR_SIZE);
}

static void put_ids(GByteArray *bytes, const struct event *event)
{
    bytes_put(bytes, event->ids.items, event->ids.count * sizeof *event->ids.items);
}

static void put_name(GByteArray *bytes, const char *name)
{
    bytes_put(bytes, name, strnlen(name ?: "", NAME_MAX_SIZE));
    bytes_put(bytes, "", 1);
}

static void put_sized_name(GByteArray *bytes, const char *name)
{
    bytes_put_u32(bytes, (strnlen(name, NAME_MAX_SIZE) + 8) & ~7U);
    size_t start = bytes->len;
    put_name(bytes, name);
    bytes_pad(bytes, start);
}

static void put_build_ids(GByteArray *bytes, const struct recording *recording)
{
    VEC_FOREACH(file, &recording->files) {
        uint16_t mode = file->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
        size_t start = record_begin(bytes, RECORD_BUILD_ID, mode | BUILD_ID_HAS_SIZE);
        bytes_put_u32(bytes, UINT32_MAX); // the pid that stands for the host
        bytes_put(bytes, file->id.bytes, BUILD_ID_MAX);
        bytes_put_u32(bytes, file->id.size);
        put_name(bytes, file->path);
        bytes_pad(bytes, start);
        record_end(bytes, start);
    }
}

static void put_events(GByteArray *bytes, const struct description *description)
{
    bytes_put_u32(bytes, description->event_count);
    bytes_put_u32(bytes, ATTR_SIZE);
    for (size_t i = 0; i < description->event_count; i++) {
        const struct event *event = description->recording->events.items[i];
        put_attr(bytes, description, i);
        bytes_put_u32(bytes, event->ids.count);
        put_sized_name(bytes, event->name);
        put_ids(bytes, event);
    }
}

// Empty if there is nothing to say.
static GByteArray *encode_feature(const struct description *description, unsigned feature)
{
    const struct recording *recording = description->recording;
    GByteArray *bytes = g_byte_array_new();
    if (feature == FEATURE_TRACING_DATA && recording->tracing_data) {
        bytes_put(bytes, g_bytes_get_data(recording->tracing_data, NULL),
                  g_bytes_get_size(recording->tracing_data));
        bytes_pad(bytes, 0);
    } else if (feature == FEATURE_BUILD_ID) {
        put_build_ids(bytes, recording);
    } else if (feature == FEATURE_OS_RELEASE && recording->os_release) {
        put_sized_name(bytes, recording->os_release);
    } else if (feature == FEATURE_ARCH && recording->arch) {
        put_sized_name(bytes, recording->arch);
    } else if (feature == FEATURE_EVENT_DESC) {
        put_events(bytes, description);
    } else if (feature == FEATURE_COMPRESSED && description->is_compressed) {
        uint32_t version = 0, ratio = 1;
        uint32_t fields[] = {version, COMPRESSION_ZSTD, COMPRESSION_LEVEL, ratio, INFLATED_SIZE};
        bytes_put(bytes, fields, sizeof fields);
    }
    return bytes;
}

void describe_file(const struct description *description, struct file_header *header,
                   GByteArray *bytes)
{
    struct event *const *events = description->recording->events.items;
    *header = (struct file_header){.size = sizeof *header,
                                   .attr_size = ATTR_SIZE + sizeof(struct file_section)};
    memcpy(header->magic, MAGIC, sizeof header->magic);
    g_byte_array_set_size(bytes, sizeof *header);
    for (size_t i = 0; i < description->event_count; i++)
        put_ids(bytes, events[i]);
    header->attrs = (struct file_section){bytes->len, description->event_count * header->attr_size};
    struct file_section ids = {.offset = sizeof *header};
    for (size_t i = 0; i < description->event_count; i++) {
        ids = (struct file_section){ids.offset + ids.size, events[i]->ids.count * sizeof(uint64_t)};
        put_attr(bytes, description, i);
        bytes_put(bytes, &ids, sizeof ids);
    }
    header->data.offset = bytes->len;
    memcpy(bytes->data, header, sizeof *header);
}

void describe_features(const struct description *description, struct file_header *header,
                       GByteArray *bytes)
{
    OWNED_VEC(struct file_section) table = {0};
    g_autoptr(GByteArray) sections = g_byte_array_new();
    for (unsigned feature = 0; feature <= FEATURE_COMPRESSED; feature++) {
        g_autoptr(GByteArray) section = encode_feature(description, feature);
        if (section->len) {
            header->features[0] |= UINT64_C(1) << feature;
            vec_push(&table, (struct file_section){sections->len, section->len});
            bytes_put(sections, section->data, section->len);
        }
    }
    VEC_FOREACH(entry, &table) {
        entry->offset += header->data.offset + header->data.size + table.count * sizeof *entry;
        bytes_put(bytes, entry, sizeof *entry);
    }
    bytes_put(bytes, sections->data, sections->len);
}

static void put_feature_records(GByteArray *bytes, unsigned feature, const GByteArray *section)
{
    if (feature == FEATURE_BUILD_ID) {
        bytes_put(bytes, section->data, section->len);
    } else if (feature == FEATURE_TRACING_DATA) {
        size_t start = record_begin(bytes, RECORD_TRACING_DATA, 0);
        bytes_put_u64(bytes, section->len);
        record_end(bytes, start);
        bytes_put(bytes, section->data, section->len);
    } else if (section->len <= RECORD_ROOM) { // names that do not fit are still in the notes
        size_t start = record_begin(bytes, RECORD_FEATURE, 0);
        bytes_put_u64(bytes, feature);
        bytes_put(bytes, section->data, section->len);
        bytes_pad(bytes, start);
        record_end(bytes, start);
    }
}

struct error *describe_pipe(const struct description *description, GByteArray *bytes)
{
    bytes_put(bytes, MAGIC, strlen(MAGIC));
    bytes_put_u64(bytes, bytes->len + sizeof(uint64_t));
    for (size_t i = 0; i < description->event_count; i++) {
        const struct event *event = description->recording->events.items[i];
        if (ATTR_SIZE + event->ids.count * sizeof(uint64_t) > RECORD_ROOM)
            return error_new("%s has %zu counters, one for each thread and CPU, and perf's pipe "
                             "format cannot hold so many; write to a file",
                             event->name, event->ids.count);
        size_t start = record_begin(bytes, RECORD_HEADER_ATTR, 0);
        put_attr(bytes, description, i);
        put_ids(bytes, event);
        record_end(bytes, start);
    }
    for (unsigned feature = 0; feature <= FEATURE_COMPRESSED; feature++) {
        g_autoptr(GByteArray) section = encode_feature(description, feature);
        if (section->len)
            put_feature_records(bytes, feature, section);
    }
    return NULL;
}

void describe_in_notes(const struct description *description, GByteArray *bytes)
{
    const struct recording *recording = description->recording;
    g_autoptr(GByteArray) payload = g_byte_array_new();
    bytes_put_u32(payload, NOTE_FORMAT_VERSION);
    put_name(payload, recording->arch);
    put_name(payload, recording->os_release);
    note_append(bytes, NOTE_FORMAT, 0, payload->data, payload->len);
    for (size_t i = 0; i < description->event_count; i++) {
        g_byte_array_set_size(payload, 0);
        bytes_put_u32(payload, i);
        put_name(payload, recording->events.items[i]->name);
        note_append(bytes, NOTE_EVENT_NAME, 0, payload->data, payload->len);
    }
}
