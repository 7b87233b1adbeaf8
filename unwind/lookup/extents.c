// SPDX-License-Identifier: LGPL-3.0-or-later
// Divides a module's code into cells. On first need it surveys a cell, and divides a stretch of it
// into functions.
#include "extents.h"

#include "partition.h"
#include "unwind/module/function_table.h"
#include "unwind/tables/tables.h"

#include <stdlib.h>

enum {
    MAX_PADDING = 256,
    SMALL_GAP = 512,
    NEAR = 16 << 10, // how far references to a small gap are sought
    FAR = 16 << 20,
    CELL_SIZE = 256 << 10,
    MARGIN = 64 << 10, // so that a function on the border of two cells is whole in both
};

struct stretch {
    struct stretch *next;
    struct partition partition;
};

struct cell {
    struct cell *next;
    const struct code *code;
    uint64_t start, end;
    struct survey survey;
    struct stretch *stretches;
};

struct cells {
    pthread_mutex_t lock;
    struct cell *first;
    struct layout *layout;
};

static void *load_cells(struct unspool_module *module)
{
    struct cells *cells = calloc(1, sizeof *cells);
    if (!cells || !(cells->layout = layout_read(module))) {
        free(cells);
        return NULL;
    }
    pthread_mutex_init(&cells->lock, NULL);
    return cells;
}

static void free_cell(struct cell *cell)
{
    for (struct stretch *stretch = cell->stretches, *next; stretch; stretch = next) {
        next = stretch->next;
        partition_clear(&stretch->partition);
        free(stretch);
    }
    survey_clear(&cell->survey);
    free(cell);
}

static void free_cells(void *data)
{
    struct cells *cells = data;
    for (struct cell *cell = cells->first, *next; cell; cell = next) {
        next = cell->next;
        free_cell(cell);
    }
    pthread_mutex_destroy(&cells->lock);
    free(cells->layout);
    free(cells);
}

static struct cells *cells_of(struct unspool_module *module)
{
    return (struct cells *)module_part(module, PART_EXTENTS, load_cells, free_cells);
}

// Finds the code around `address` that no table describes, if there is little of it.
static bool find_small_gap(struct unspool_module *module, const struct layout *layout,
                           uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct layout_part *part = layout->parts, *last = part + layout->count;
    while (part < last &&
           !(part->content == CONTENT_CODE && region_contains(&part->bytes, address)))
        part++;
    if (part == last)
        return false;
    uint64_t section_end = part->bytes.address + part->bytes.size, from, to;
    *end = tables_next_function(module, address);
    *end = *end < section_end ? *end : section_end;
    *start = *end - part->bytes.address > SMALL_GAP ? *end - SMALL_GAP - 1 : part->bytes.address;
    for (uint64_t at = *start; at < address;) {
        bool is_described = tables_find_function(module, at, &from, &to);
        uint64_t next = is_described ? to : tables_next_function(module, at);
        *start = is_described ? to : *start;
        at = next > at ? next : address;
    }
    return *start <= address && address < *end && *end - *start <= SMALL_GAP;
}

// Nearly every program has a few small gaps, for the code that starts and ends it. Those have cells
// of their own, which are not worth a search of the whole file.
static struct cell *cell_at(struct unspool_module *module, struct cells *cells, uint64_t address)
{
    const struct code *code = module_code(module, address);
    uint64_t start, end;
    bool is_small = find_small_gap(module, cells->layout, address, &start, &end);
    if (!is_small) {
        uint64_t own = address - address % CELL_SIZE;
        start = own < MARGIN ? 0 : own - MARGIN;
        end = own + CELL_SIZE + MARGIN;
    }
    for (struct cell *cell = cells->first; cell; cell = cell->next)
        if (cell->start == start && cell->end == end && cell->code == code)
            return cell;
    struct cell *cell = malloc(sizeof *cell);
    if (!cell)
        return NULL;
    struct code window = code_between(code, start, end);
    *cell = (struct cell){cells->first, code, start, .end = end};
    if (survey_take(&cell->survey, module, cells->layout, &window, is_small ? NEAR : FAR))
        return cells->first = cell;
    free_cell(cell);
    return NULL;
}

static const struct partition *partition_at(struct unspool_module *module, struct cells *cells,
                                            uint64_t address)
{
    struct cell *cell = cell_at(module, cells, address);
    if (!cell || !code_contains(&cell->survey.window, address))
        return NULL;
    for (const struct stretch *stretch = cell->stretches; stretch; stretch = stretch->next)
        if (address >= stretch->partition.start && address < stretch->partition.end)
            return &stretch->partition;
    struct stretch *stretch = malloc(sizeof *stretch);
    if (!stretch)
        return NULL;
    *stretch = (struct stretch){cell->stretches, partition_around(module, &cell->survey, address)};
    cell->stretches = stretch;
    return &stretch->partition;
}

// Most of the code that tables and symbols leave out is this, and it is not worth a survey.
static bool pads_described_function(struct unspool_module *module, uint64_t address)
{
    uint64_t next = tables_next_function(module, address);
    struct function_range symbol = module_find_symbol(module, module_next_symbol(module, address));
    if (symbol.size && symbol.start > address && symbol.start < next)
        next = symbol.start;
    struct flow flow;
    while (address < next && next - address <= MAX_PADDING &&
           arch_decode_flow(module->arch, module_code(module, address), address, &flow) &&
           flow.is_padding)
        address = flow.next;
    return address == next;
}

bool module_infer_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                           uint64_t *end)
{
    if (!code_contains(module_code(module, address), address))
        return false;
    struct function_range symbol = module_find_symbol(module, address);
    if (address - symbol.start < symbol.size) {
        *start = symbol.start;
        *end = symbol.start + symbol.size;
        return true;
    }
    if (pads_described_function(module, address))
        return false;
    struct cells *cells = cells_of(module);
    if (!cells)
        return false;
    pthread_mutex_lock(&cells->lock);
    const struct partition *partition = partition_at(module, cells, address);
    pthread_mutex_unlock(&cells->lock);
    return partition && partition_find(partition, address, start, end);
}

bool module_find_entry(struct unspool_module *module, uint64_t address, uint64_t *start)
{
    uint64_t end;
    if (!code_contains(module_code(module, address), address) ||
        tables_find_function(module, address, start, &end))
        return false;
    struct cells *cells = cells_of(module);
    if (!cells)
        return false;
    pthread_mutex_lock(&cells->lock);
    const struct cell *cell = cell_at(module, cells, address);
    pthread_mutex_unlock(&cells->lock);
    if (!cell)
        return false;
    const struct survey *survey = &cell->survey;
    for (*start = address; address - *start < MARGIN && code_contains(&survey->window, *start);
         --*start) {
        uint16_t marks = survey->marks[*start - survey->window.address];
        if (!(marks & MARK_UNDESCRIBED))
            break;
        if (marks & MARK_ENTRY && marks & MARK_INSTRUCTION)
            return true;
    }
    return false;
}

bool unspool_module_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                                  uint64_t *end)
{
    return tables_find_function(module, address, start, end) ||
           module_infer_function(module, address, start, end);
}
