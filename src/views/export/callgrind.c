// SPDX-License-Identifier: GPL-3.0-or-later
// Callgrind's format, for callgrind_annotate and KCachegrind. Samples stand in for call counts.
#include "profile/call_graph.h"
#include "views/export/export.h"
#include "views/summary.h"

#include <inttypes.h>

struct writer {
    const struct profile *profile;
    struct idmap objects, files, functions;
    FILE *stream;
};

// A name is spelled out once, and after that given by its number.
static void print_name(FILE *stream, const char *prefix, const char *key, struct idmap *ids,
                       const char *name, bool is_source)
{
    name = name && name[strspn(name, " ")] ? name : "???";
    size_t fresh = ids->count + 1;
    uint32_t id = idmap_intern(ids, (uintptr_t)name, 0, fresh);
    fprintf(stream, "%s%s=(%" PRIu32 ")", prefix, key, id);
    // callgrind_annotate drops its working directory from a caller's source path, but not from a
    // callee's. It then lists the function twice, once with a total that counts recursion again.
    if (id == fresh)
        fprintf(stream, " %s%s", is_source && *name == '/' ? "/." : "", name);
    fputc('\n', stream);
}

static void print_vertex(struct writer *writer, const char *prefix, const struct vertex *vertex)
{
    uint32_t object = vertex->function->object;
    print_name(writer->stream, prefix, "ob", &writer->objects,
               object == NO_ID ? NULL : writer->profile->objects.items[object].path, false);
    print_name(writer->stream, prefix, "fl", &writer->files, vertex->file, true);
    print_name(writer->stream, prefix, "fn", &writer->functions, vertex->name, false);
}

void export_callgrind(const struct profile *profile, uint32_t event, FILE *stream)
{
    g_autofree char *summary = summary_text(profile, event);
    const struct profile_event *shown = &profile->events.items[event];
    g_autofree char *name =
        g_strcanon(g_strconcat(shown->name, shown->weighs_latency ? "_latency" : "", NULL),
                   G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    fprintf(stream,
            "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ndesc: Samples: %s\n"
            "positions: line\nevents: %s\nsummary: %" PRIu64 "\n",
            summary, *name ? name : "weight", shown->weight);

    OWNED(call_graph) *graph = call_graph_new(profile, event);
    struct writer writer = {.profile = profile, .stream = stream};
    VEC_FOREACH(edge, &graph->edges) {
        if (edge == graph->edges.items || edge->caller != edge[-1].caller) {
            fputc('\n', stream);
            print_vertex(&writer, "", &graph->vertices.items[edge->caller]);
        }
        if (edge->callee != NO_ID) {
            print_vertex(&writer, "c", &graph->vertices.items[edge->callee]);
            fprintf(stream, "calls=%" PRIu64 " 0\n", edge->samples);
        }
        // Readers sum the calls to a function for its total, so a recursive one must add nothing.
        fprintf(stream, "%" PRIu32 " %" PRIu64 "\n", edge->line,
                edge->callee == NO_ID ? edge->weight : edge->entry_weight);
    }
    idmap_clear(&writer.objects);
    idmap_clear(&writer.files);
    idmap_clear(&writer.functions);
}
