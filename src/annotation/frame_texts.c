// SPDX-License-Identifier: GPL-3.0-or-later
// A profile's frames have only cleaned paths. The paths' bytes, the checksums and the binaries are
// with the symbolizer's places, so the two are joined by address, path and line.
#include "annotation/frame_texts.h"

struct index {
    struct profile *profile;
    struct sources *sources;
    struct idmap ids;
    VEC(uint32_t) files; // NO_ID where two builds disagree
};

static void add_frames(struct index *index, struct binary *binary, uint64_t address,
                       const struct resolution *place)
{
    for (uint32_t i = 0; i < place->frame_count; i++) {
        const struct source_frame *frame = &place->frames[i];
        if (!frame->file)
            continue;
        uint32_t file = sources_add(index->sources, binary, frame);
        const char *path = profile_string(index->profile, frame->file);
        uint32_t id = idmap_intern(&index->ids, hash_pair(address, (uintptr_t)path), frame->line,
                                   index->files.count);
        if (id == index->files.count)
            vec_push(&index->files, file);
        else if (index->files.items[id] != file)
            index->files.items[id] = NO_ID;
    }
}

struct frame_text *frame_texts_new(struct profile *profile, const struct symbols *symbols,
                                   struct sources *sources)
{
    struct index index = {profile, .sources = sources};
    for (uint32_t id = 0; id < symbols_place_count(symbols); id++) {
        const struct resolution *place = symbols_resolution(symbols, id);
        struct binary *binary = symbols_binary(symbols, id);
        add_frames(&index, binary, place->address, place);
        for (size_t i = 0; place->twins && place->aliases[i]; i++)
            add_frames(&index, binary, place->address, &place->twins[i]);
    }
    struct frame_text *texts = g_new0(struct frame_text, profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        uint32_t id =
            idmap_find(&index.ids, hash_pair(frame->address, (uintptr_t)frame->file), frame->line);
        if (id >= index.files.count || index.files.items[id] == NO_ID)
            continue;
        g_autofree char *text = sources_text(sources, index.files.items[id], frame->line);
        texts[i] = (struct frame_text){text ? profile_string(profile, text) : NULL,
                                       sources_doubt(sources, index.files.items[id])};
    }
    idmap_clear(&index.ids);
    vec_free(&index.files);
    return texts;
}
