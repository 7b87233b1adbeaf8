// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/kernel_chain.h"

#include "base/idmap.h"
#include "binaries/kernel_core.h"
#include "process/kernel_identity.h"
#include "unwind/lookup/kernel_frame.h"
#include "unwind/walk/trace.h"

enum {
    TRAITS_ARE_KNOWN = 1,
    FOLLOWS_FRAME_POINTERS = 2,
    IS_RUNNING = 4,
};

enum {
    VERDICT_BITS = 13,
    NOTED_FRAME_SIZE = sizeof(uint64_t) + 1,
};

// On an address of a chain, between its neighbours. Those are 0 at the chain's ends.
struct verdict {
    uint64_t previous, address, next;
    uint64_t caller; // that the link skips, or 0
    uint8_t link;    // enum kernel_link
    bool is_interrupted;
};

struct kernel_chain_checker {
    struct kernel_origin *origin;
    bool has_sought_code;
    struct kernel_core *core; // or NULL
    const struct arch *arch;
    struct code code;
    const struct kernel_view *view;
    struct verdict *verdicts; // for that view
};

struct kernel_origin kernel_origin_of(const struct source *source, const char *symfs,
                                      const char *vmlinux)
{
    return (struct kernel_origin){
        .symfs = symfs,
        .vmlinux = vmlinux,
        .family = cpu_family_of(source->recording),
        .is_live = source->live,
        .is_ours = source->recording->is_ours,
        .fits_this_boot = recording_fits_this_boot(source->recording),
    };
}

// A raw recording of ours has a note wherever an x86 kernel followed frame pointers.
static bool follows_frame_pointers(const struct kernel_origin *origin,
                                   const struct kernel_view *view)
{
    if (origin->family != CPU_X86)
        return origin->family == CPU_ARM64;
    if (origin->is_live)
        return running_kernel_follows_frame_pointers();
    return !origin->is_ours && kernel_follows_frame_pointers(view, origin->fits_this_boot,
                                                             origin->symfs, origin->vmlinux);
}

static gsize traits_of(struct kernel_origin *origin, const struct kernel_view *view)
{
    if (g_once_init_enter(&origin->traits)) {
        gsize traits = TRAITS_ARE_KNOWN;
        if (follows_frame_pointers(origin, view)) {
            bool is_running = origin->is_live ||
                              (!origin->symfs && kernel_is_running(view, origin->fits_this_boot));
            traits |= FOLLOWS_FRAME_POINTERS | (is_running ? IS_RUNNING : 0);
        }
        g_once_init_leave(&origin->traits, traits);
    }
    return origin->traits;
}

struct kernel_chain_checker *kernel_chain_checker_new(struct kernel_origin *origin)
{
    struct kernel_chain_checker checker = {
        .origin = origin,
        .arch =
            arch_by_id(origin->family == CPU_ARM64 ? UNSPOOL_ARCH_AARCH64 : UNSPOOL_ARCH_X86_64),
    };
    return g_memdup2(&checker, sizeof checker);
}

void kernel_chain_checker_free(struct kernel_chain_checker *checker)
{
    g_clear_pointer(&checker->core, kernel_core_free);
    g_free(checker->verdicts);
    g_free(checker);
}

static bool find_code(struct kernel_chain_checker *checker, const struct kernel_view *view)
{
    if (!checker->has_sought_code && traits_of(checker->origin, view) & IS_RUNNING)
        checker->core = kernel_core_open();
    checker->has_sought_code = true;
    if (checker->core && checker->view != view) {
        kernel_core_forget(checker->core);
        checker->code = (struct code){.word_size = checker->arch->word_size,
                                      .reader = kernel_core_reader(checker->core)};
        g_free(checker->verdicts);
        checker->verdicts = g_new0(struct verdict, 1 << VERDICT_BITS);
        checker->view = view;
    }
    return checker->core;
}

static void judge(const struct kernel_chain_checker *checker, struct verdict *verdict)
{
    const struct arch *arch = checker->arch;
    const struct code *code = &checker->code;
    // The kernel's first function is entered with a return address that no call made.
    verdict->is_interrupted =
        !verdict->previous ||
        (verdict->next &&
         kernel_link_is_interrupted(arch, code, verdict->previous, verdict->address));
    if (verdict->is_interrupted)
        verdict->link = kernel_link_judge(arch, code, verdict->address, verdict->next);
    if (verdict->link == KERNEL_LINK_SKIPS)
        verdict->caller = kernel_link_find_caller(arch, code, verdict->address, verdict->next);
}

static const struct verdict *verdict_on(struct kernel_chain_checker *checker, uint64_t previous,
                                        uint64_t address, uint64_t next)
{
    uint64_t hash = hash_pair(hash_pair(previous, address), next);
    struct verdict *verdict = &checker->verdicts[hash % (1 << VERDICT_BITS)];
    if (verdict->previous != previous || verdict->address != address || verdict->next != next) {
        *verdict = (struct verdict){previous, address, next, .link = KERNEL_LINK_SOUND};
        judge(checker, verdict);
    }
    return verdict;
}

static bool mend(struct kernel_chain_checker *checker, uint64_t link_register, struct trace *chain)
{
    bool is_whole = true;
    uint64_t previous = 0;
    for (size_t i = 0; i < chain->count; i++) {
        uint64_t address = chain->addresses[i] + (i > 0);
        uint64_t next = i + 1 < chain->count ? chain->addresses[i + 1] + 1 : 0;
        const struct verdict *verdict = verdict_on(checker, previous, address, next);
        previous = address;
        if (verdict->link == KERNEL_LINK_DOUBTFUL) {
            is_whole = false;
            continue;
        }
        if (verdict->is_interrupted)
            chain->addresses[i] = address;
        if (verdict->link == KERNEL_LINK_SOUND)
            continue;
        uint64_t caller =
            kernel_link_read_register(checker->arch, &checker->code, address, i ? 0 : link_register)
                ?: verdict->caller;
        bool has_room = trace_insert(chain, i + 1, caller,
                                     caller ? UNSPOOL_METHOD_ANALYSIS : UNSPOOL_METHOD_GAP);
        is_whole &= has_room && caller;
        previous = caller ?: address;
        i += has_room;
    }
    return is_whole;
}

enum unspool_stop kernel_chain_check(struct kernel_chain_checker *checker,
                                     const struct kernel_view *view, const struct record *record,
                                     const struct sample *sample, struct unspool_trace *trace)
{
    if (!(traits_of(checker->origin, view) & FOLLOWS_FRAME_POINTERS))
        return UNSPOOL_STOP_ROOT;
    if (!find_code(checker, view))
        return UNSPOOL_STOP_FRAME_POINTERS;
    struct trace chain = {trace->addresses, trace->methods, trace->capacity, .count = trace->count};
    bool is_whole =
        mend(checker, interrupted_link_register(checker->origin->family, record, sample), &chain);
    trace->count = chain.count;
    return is_whole ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_FRAME_POINTERS;
}

void kernel_chain_keep(struct kernel_origin *origin, const struct kernel_view *view,
                       const struct chain *chain, uint64_t time, GByteArray *stream)
{
    if (!chain->kernel_count || !(traits_of(origin, view) & FOLLOWS_FRAME_POINTERS))
        return;
    size_t count = MIN(chain->kernel_count, (NOTE_PAYLOAD_MAX - 1) / NOTED_FRAME_SIZE);
    uint8_t *at = note_reserve(stream, NOTE_KERNEL_CHAIN, time, 1 + count * NOTED_FRAME_SIZE);
    *at++ = count < chain->kernel_count ? UNSPOOL_STOP_TOO_DEEP : chain->kernel_stop;
    for (size_t i = 0; i < count; i++) {
        at = mempcpy(at, &chain->addresses[i], sizeof *chain->addresses);
        *at++ = chain->methods[i];
    }
}

bool kernel_chain_load(struct cursor payload, uint64_t ip, struct unspool_trace *trace,
                       enum unspool_stop *stop)
{
    *stop = cursor_u8(&payload);
    bool is_valid = *stop < UNSPOOL_STOP_COUNT;
    for (trace->count = 0; cursor_left(&payload) && trace->count < trace->capacity;
         trace->count++) {
        trace->addresses[trace->count] = cursor_u64(&payload);
        trace->methods[trace->count] = cursor_u8(&payload);
        is_valid &= trace->methods[trace->count] < UNSPOOL_METHOD_COUNT;
    }
    return is_valid && !payload.failed && trace->count && trace->addresses[0] == ip;
}
