// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/annotate.h"
#include "views/event_columns.h"
#include "views/summary.h"

#include <inttypes.h>

struct document {
    const struct annotation *annotation;
    const struct event_columns *columns;
    double min_percent;
};

// A number would lose the low bits of a kernel address in most readers.
static json_t *describe_address(const struct annotation *annotation, uint32_t instruction)
{
    if (instruction == NO_ID)
        return json_null();
    return json_sprintf("0x%" PRIx64, annotation->instructions.items[instruction].address);
}

static json_t *weigh(const struct document *document, json_t *row, uint32_t account)
{
    event_columns_weigh_row(document->columns, row,
                            annotation_weights(document->annotation, account));
    return row;
}

static json_t *locate(const struct annotation *annotation, json_t *row, const struct line *line)
{
    bool is_known = line->file != NO_ID;
    json_object_set_new(row, "function", json_string(line->function));
    json_object_set_new(row, "file",
                        is_known ? json_string(sources_path(annotation->sources, line->file))
                                 : json_null());
    json_object_set_new(row, "line", is_known ? json_integer(line->number) : json_null());
    return row;
}

static json_t *add_line(const struct annotation *annotation, json_t *row, uint32_t id)
{
    const struct line *lines = annotation->lines.items;
    json_t *calls = json_array();
    for (uint32_t caller = lines[id].caller; caller != NO_ID; caller = lines[caller].caller)
        json_array_append_new(calls, locate(annotation, json_object(), &lines[caller]));
    json_object_set_new(locate(annotation, row, &lines[id]), "inlined_at", calls);
    return row;
}

static void add_instructions(const struct document *document, const struct piece *piece,
                             json_t *rows)
{
    const struct annotation *annotation = document->annotation;
    for (uint32_t id = piece->first; id < piece->first + piece->count; id++) {
        const struct instruction *instruction = &annotation->instructions.items[id];
        if (instruction->line == NO_ID ||
            !annotation_reaches(annotation, instruction->account, document->min_percent))
            continue;
        json_t *row =
            json_pack("{so ss? ss? so ss ss}", "address", describe_address(annotation, id),
                      "instruction", instruction->text, "target", instruction->remark, "jumps_to",
                      describe_address(annotation, instruction->jumps_to), "symbol", piece->name,
                      "dso", piece->object->name);
        json_array_append_new(rows, weigh(document, add_line(annotation, row, instruction->line),
                                          instruction->account));
    }
}

static void add_loops(const struct document *document, const struct piece *piece, json_t *loops)
{
    const struct annotation *annotation = document->annotation;
    for (uint32_t i = 0; i < piece->loop_count; i++) {
        const struct loop *loop = &annotation->loops.items[piece->first_loop + i];
        if (annotation_reaches(annotation, loop->account, document->min_percent))
            json_array_append_new(
                loops,
                weigh(document,
                      json_pack("{so so ss}", "first", describe_address(annotation, loop->first),
                                "last", describe_address(annotation, loop->last), "dso",
                                piece->object->name),
                      loop->account));
    }
}

void annotate_print_json(const struct annotation *annotation,
                         const struct annotate_options *options, FILE *stream)
{
    const struct profile *profile = annotation->profile;
    OWNED(event_columns) *columns = event_columns_new(
        profile, *profile->shown.items, &(struct event_columns_options){.format = FORMAT_JSON});
    const struct document document = {annotation, columns, options->min_percent};
    json_t *rows = json_array(), *loops = json_array(), *notes = json_array();
    if (options->only_lines) {
        for (uint32_t id = 0; id < annotation->lines.count; id++) {
            uint32_t account = annotation->lines.items[id].account;
            if (annotation_reaches(annotation, account, options->min_percent))
                json_array_append_new(
                    rows, weigh(&document, add_line(annotation, json_object(), id), account));
        }
    }
    VEC_FOREACH(piece, &annotation->pieces) {
        if (!options->only_lines)
            add_instructions(&document, piece, rows);
        add_loops(&document, piece, loops);
    }
    VEC_FOREACH(note, &annotation->notes)
        json_array_append_new(notes, json_string(*note));

    json_t *top = summary_json(profile, *profile->shown.items);
    event_columns_describe(columns, top);
    json_object_set_new(
        top, "function",
        weigh(&document, json_pack("{ss}", "name", annotation->query.name), WHOLE_ACCOUNT));
    json_object_set_new(top, "notes", notes);
    json_object_set_new(top, "loops", loops);
    json_object_set_new(top, "rows", rows);
    json_print(top, stream);
}
