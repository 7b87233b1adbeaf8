// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/mapping_links.h"

#include "base/procfs.h"
#include "capture/access.h"
#include "perfdata/sample.h"

static bool is_in_place(struct checked_links *links, int32_t pid, const struct mapping *known)
{
    if (!known->binary || binary_is_vdso(known->binary) ||
        idmap_find(&links->in_place, known->start, binary_index(known->binary)) != NO_ID)
        return true;
    g_autofree char *link = proc_mapping_link(pid, known->start, known->end);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path || !binary_has_path(known->binary, path))
        return false;
    idmap_intern(&links->in_place, known->start, binary_index(known->binary), 0);
    return true;
}

static bool confirm_words(struct checked_links *links, const struct task *task, struct cursor words,
                          bool is_32_bit)
{
    const struct mapping *lowest = space_find_first(task->space, 0, UINT64_MAX);
    while (lowest && cursor_left(&words)) {
        uint64_t word = is_32_bit ? cursor_u32(&words) : cursor_u64(&words);
        const struct mapping *known = word >= lowest->start ? space_find(task->space, word) : NULL;
        if (known && !is_in_place(links, task->pid, known))
            return false;
    }
    return true;
}

bool links_confirm(struct checked_links *links, const struct task *task,
                   const struct record *record)
{
    struct sample sample;
    if (!record->event || !sample_parse(record, &sample))
        return true;
    if (record->time > links->since) {
        idmap_clear(&links->in_place);
        links->since = capture_clock_now();
    }
    return confirm_words(links, task, sample.registers, false) &&
           confirm_words(links, task, sample.stack, sample.register_abi == PERF_SAMPLE_REGS_ABI_32);
}
