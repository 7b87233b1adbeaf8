// SPDX-License-Identifier: LGPL-3.0-or-later
#include "skid.h"

#include "references.h"

enum {
    NEIGHBOURHOOD = 128, // bytes
    FOLLOWED_PARTS = 16, // whose own jumps are followed
};

// What the memo holds. A kind is added to the module's address, which is aligned.
enum memo_kind {
    MEMO_RUN,
    MEMO_CALLEE_RUN, // for which its own callees are not read, so that the reading ends
    MEMO_PARTS,
    MEMO_PARTS_WITH_TAIL_CALLERS,
    MEMO_CALLS,
    MEMO_CALLS_BEFORE_RETURN,
    MEMO_CALLS_BEFORE_CALL,
    MEMO_CALLS_BEFORE_INSTRUCTION,
};

static unsigned horizon_of(const struct skid_runs *runs)
{
    return runs->is_long ? SKID_HORIZON : USUAL_SKID;
}

static size_t run_size(const struct skid_run *run)
{
    return offsetof(struct skid_run, points) + run->count * sizeof *run->points;
}

static struct skid_point *find_point(const struct skid_run *run, int64_t offset, bool is_call)
{
    for (const struct skid_point *point = run->points; point < run->points + run->count; point++)
        if (point->offset == offset && point->is_call == is_call)
            return (struct skid_point *)point;
    return NULL;
}

static struct skid_point *add_point(struct skid_run *run, uint64_t offset, bool is_call,
                                    unsigned distance)
{
    if (distance > SKID_HORIZON || (int64_t)offset != (int32_t)offset)
        return NULL;
    struct skid_point *point = find_point(run, (int32_t)offset, is_call);
    if (point) {
        point->distance = skid_nearer(point->distance, distance);
    } else if (run->count < SKID_MAX_POINTS) {
        point = &run->points[run->count++];
        *point = (struct skid_point){(int32_t)offset, .distance = distance, .is_call = is_call};
    } else {
        run->is_partial = true;
    }
    return point;
}

static void add_call(struct skid_run *run, uint64_t origin, const struct flow *call,
                     unsigned distance)
{
    struct skid_point *point = add_point(run, call->next - origin, true, distance);
    if (point) {
        point->callee = (int32_t)(call->target - origin);
        point->has_callee = call->has_target && origin + point->callee == call->target;
    }
}

static void start_run(struct skid_run *run)
{
    run->count = 0;
    run->is_partial = false;
    run->to_return = run->to_indirect_jump = SKID_FAR;
}

static const struct skid_run *find_run(struct skid_runs *runs, struct unspool_module *module,
                                       uint64_t origin, enum memo_kind kind,
                                       struct skid_run *spare);

static unsigned callee_length(struct skid_runs *runs, struct unspool_module *module,
                              const struct flow *call, enum memo_kind kind)
{
    struct skid_run spare;
    if (kind == MEMO_CALLEE_RUN || !call->has_target)
        return 1;
    return find_run(runs, module, call->target, MEMO_CALLEE_RUN, &spare)->to_return;
}

static void explore(struct skid_runs *runs, struct unspool_module *module, uint64_t origin,
                    enum memo_kind kind, struct skid_run *run)
{
    const struct code *code = module_code(module, origin);
    start_run(run);
    add_point(run, 0, false, 0);
    for (unsigned done = 1; done <= horizon_of(runs); done++) {
        for (const struct skid_point *at = run->points; at < run->points + run->count; at++) {
            struct flow flow;
            if (at->distance != done - 1 || at->is_call ||
                !arch_decode_flow(module->arch, code, origin + at->offset, &flow))
                continue;
            // A call of the next instruction only asks where the code is.
            if (flow.is_call && !(flow.has_target && flow.target == flow.next)) {
                add_call(run, origin, &flow, done);
                add_point(run, flow.next - origin, false,
                          done + callee_length(runs, module, &flow, kind));
            } else if (flow.is_return) {
                run->to_return = skid_nearer(run->to_return, done);
            } else if (flow.is_jump && !flow.has_target) {
                run->to_indirect_jump = skid_nearer(run->to_indirect_jump, done);
                run->to_return = skid_nearer(run->to_return, done + 1);
            } else {
                if (flow.falls_through)
                    add_point(run, flow.next - origin, false, done);
                if (flow.has_target)
                    add_point(run, flow.target - origin, false, done);
            }
        }
    }
}

// The result is valid until the memo's next use.
static const struct skid_run *find_run(struct skid_runs *runs, struct unspool_module *module,
                                       uint64_t origin, enum memo_kind kind, struct skid_run *spare)
{
    const struct skid_run *known = memo_find(&runs->memo, (uintptr_t)module + kind, origin);
    if (known)
        return known;
    explore(runs, module, origin, kind, spare);
    memo_keep(&runs->memo, (uintptr_t)module + kind, origin, spare, run_size(spare));
    return spare;
}

void skid_run_from(struct skid_runs *runs, struct unspool_module *module, uint64_t origin,
                   struct skid_run *run)
{
    const struct skid_run *found = find_run(runs, module, origin, MEMO_RUN, run);
    memmove(run, found, run_size(found));
}

unsigned skid_distance_to_return(struct skid_runs *runs, struct unspool_module *module,
                                 uint64_t from)
{
    struct skid_run spare;
    return find_run(runs, module, from, MEMO_RUN, &spare)->to_return;
}

static unsigned distance_in_run(const struct skid_run *run, uint64_t origin, struct pc to)
{
    const struct skid_point *point =
        find_point(run, (int64_t)(to.value - origin), !to.is_interrupted);
    return point ? point->distance : SKID_FAR;
}

// An indirect jump may be a switch, which leads anywhere in its function.
static unsigned distance_in_routine(struct skid_runs *runs, struct file_pc to, uint64_t from)
{
    struct skid_run spare;
    const struct skid_run *run = find_run(runs, to.module, from, MEMO_RUN, &spare);
    return skid_nearer(distance_in_run(run, from, to.pc), run->to_indirect_jump);
}

unsigned skid_distance_from_entry(struct skid_runs *runs, struct file_pc to)
{
    struct routine routine;
    if (!module_find_routine(to.module, pc_lookup_address(to.pc), &routine))
        return 0;
    return distance_in_routine(runs, to, routine.start);
}

unsigned skid_distance(struct skid_runs *runs, struct unspool_module *module, uint64_t from,
                       struct file_pc to)
{
    struct skid_run spare;
    const struct skid_run *run = find_run(runs, module, from, MEMO_RUN, &spare);
    unsigned direct = module == to.module ? distance_in_run(run, from, to.pc) : SKID_FAR;
    unsigned to_jump = run->to_indirect_jump;
    if (direct <= to_jump)
        return direct;
    struct routine routine;
    if (!module_find_routine(to.module, pc_lookup_address(to.pc), &routine) ||
        (module == to.module && routine_contains(routine, from)))
        return to_jump;
    return skid_nearer(direct, to_jump + distance_in_routine(runs, to, routine.start));
}

struct part_search {
    struct unspool_module *module;
    struct skid_parts *parts;
};

static void add_part(const struct part_search *search, uint64_t address)
{
    struct skid_parts *parts = search->parts;
    for (size_t i = 0; i < parts->count; i++)
        if (routine_contains(parts->items[i], address))
            return;
    if (parts->count < MAX_EXITS)
        parts->count += module_find_routine(search->module, address, &parts->items[parts->count]);
}

static void add_jumping_part(void *search, struct xref jump)
{
    add_part(search, jump.from);
}

static bool has_indirect_jump(const struct unspool_module *module, struct routine routine)
{
    const struct code *code = module_code(module, routine.start);
    struct flow flow;
    for (uint64_t address = routine.start;
         address < routine.end && address - routine.start < LARGEST_FUNCTION &&
         arch_decode_flow(module->arch, code, address, &flow);
         address = flow.next)
        if (flow.is_jump && !flow.has_target)
            return true;
    return false;
}

void skid_find_parts(struct skid_runs *runs, struct memo *exits_memo, struct unspool_module *module,
                     struct routine routine, bool wants_tail_callers, struct skid_parts *parts)
{
    enum memo_kind kind = wants_tail_callers ? MEMO_PARTS_WITH_TAIL_CALLERS : MEMO_PARTS;
    const size_t head = offsetof(struct skid_parts, items);
    const struct skid_parts *known =
        memo_find(&runs->memo, (uintptr_t)module + kind, routine.start);
    if (known) {
        memcpy(parts, known, head + known->count * sizeof routine);
        return;
    }
    struct part_search search = {module, parts};
    parts->count = 1;
    parts->items[0] = routine;
    for (size_t part = 0; part < parts->count && part < FOLLOWED_PARTS; part++) {
        struct exits exits;
        module_find_exits(module, exits_memo, parts->items[part], &exits);
        for (size_t i = 0; i < exits.count; i++)
            if (exits.items[i].kind == BRANCH_JUMP)
                add_part(&search, exits.items[i].to);
    }
    // A cold part to which only a switch leads shows itself by its jump back.
    const struct references *references =
        wants_tail_callers || has_indirect_jump(module, routine) ? module_references(module) : NULL;
    if (references)
        module_find_jumps_into(module, references,
                               (struct routine){routine.start + !wants_tail_callers, routine.end},
                               add_jumping_part, &search);
    // Without an index of the jumps, at least the neighbours are tried.
    for (uint64_t gap = 0; wants_tail_callers && !references && gap < NEIGHBOURHOOD; gap += 16) {
        add_part(&search, routine.start - 1 - gap);
        add_part(&search, routine.end + gap);
    }
    memo_keep(&runs->memo, (uintptr_t)module + kind, routine.start, parts,
              head + parts->count * sizeof routine);
}

// Some of the calls of a routine, which is their origin.
struct call_list {
    uint64_t end; // of the code that was read
    struct skid_run calls;
};

static void list_calls(struct skid_runs *runs, struct unspool_module *module,
                       struct routine routine, uint64_t from, struct call_list *list)
{
    const size_t head = offsetof(struct call_list, calls);
    uint64_t key = routine.start << 32 ^ from;
    const struct call_list *known = memo_find(&runs->memo, (uintptr_t)module + MEMO_CALLS, key);
    if (known) {
        memcpy(list, known, head + run_size(&known->calls));
        return;
    }
    start_run(&list->calls);
    const struct code *code = module_code(module, routine.start);
    struct flow flow;
    for (list->end = from; list->end < routine.end && list->calls.count < SKID_MAX_POINTS &&
                           list->end - routine.start < LARGEST_FUNCTION &&
                           arch_decode_flow(module->arch, code, list->end, &flow);
         list->end = flow.next)
        if (flow.is_call && flow.next < routine.end)
            add_call(&list->calls, routine.start, &flow, 0);
    memo_keep(&runs->memo, (uintptr_t)module + MEMO_CALLS, key, list,
              head + run_size(&list->calls));
}

void skid_find_calls_before(struct skid_runs *runs, struct unspool_module *module,
                            struct routine routine, const struct file_pc *to,
                            struct skid_run *calls)
{
    enum memo_kind kind = !to                     ? MEMO_CALLS_BEFORE_RETURN
                          : to->pc.is_interrupted ? MEMO_CALLS_BEFORE_INSTRUCTION
                                                  : MEMO_CALLS_BEFORE_CALL;
    bool has_key = !to || to->module == module;
    uint64_t key = routine.start << 32 ^ (to ? to->pc.value : 0);
    const struct skid_run *known =
        has_key ? memo_find(&runs->memo, (uintptr_t)module + kind, key) : NULL;
    if (known) {
        memcpy(calls, known, run_size(known));
        return;
    }
    start_run(calls);
    struct call_list list;
    for (uint64_t from = routine.start; from < routine.end && !calls->is_partial; from = list.end) {
        list_calls(runs, module, routine, from, &list);
        for (size_t i = 0; i < list.calls.count; i++) {
            struct skid_point call = list.calls.points[i];
            uint64_t next = routine.start + call.offset;
            call.distance = to ? skid_distance(runs, module, next, *to)
                               : skid_distance_to_return(runs, module, next);
            struct skid_point *added = add_point(calls, call.offset, true, call.distance);
            if (added)
                *added = call;
        }
        calls->is_partial |= list.end == from;
    }
    if (has_key)
        memo_keep(&runs->memo, (uintptr_t)module + kind, key, calls, run_size(calls));
}
