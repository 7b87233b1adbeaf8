// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/code_copy.h"

#include "capture/access.h"
#include "capture/live/probe.h"

enum {
    PIECE_BYTES = 1024,
    // Code that has changed once may change back and forth between two readings.
    CONTESTED_NANOSECONDS = 250000000,
};

struct piece {
    uint64_t address;   // its key
    uint64_t read_time; // just before the last attempt
    struct code_version version;
    void *bytes, *rival_bytes; // of that version
};

struct process_code {
    uint64_t serial;
    bool is_refused;
    GHashTable *pieces; // or NULL
};

struct code_copier {
    struct live_target target;          // first, so that a pointer to it is one to the copier
    VEC(struct process_code) processes; // by their index
};

static void piece_free(void *data)
{
    struct piece *piece = data;
    g_free(piece->bytes);
    g_free(piece->rival_bytes);
    g_free(piece);
}

static struct process_code *code_of(struct code_copier *copier, const struct process *process)
{
    vec_extend_to(&copier->processes, process->index + 1);
    struct process_code *code = &copier->processes.items[process->index];
    if (code->serial != process->serial) {
        g_clear_pointer(&code->pieces, g_hash_table_unref);
        *code = (struct process_code){
            process->serial,
            .pieces = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, piece_free)};
    }
    return code;
}

static struct piece *piece_at(struct process_code *code, uint64_t address)
{
    address -= address % PIECE_BYTES;
    struct piece *piece = g_hash_table_lookup(code->pieces, &address);
    if (!piece) {
        piece = g_new0(struct piece, 1);
        piece->address = address;
        g_hash_table_add(code->pieces, piece);
    }
    return piece;
}

// Whether all that has changed was empty before.
static bool has_only_grown(const uint8_t *old, const uint8_t *bytes)
{
    for (size_t i = 0; i < PIECE_BYTES; i += sizeof(uint64_t))
        if (memcmp(old + i, bytes + i, sizeof(uint64_t)) != 0 &&
            memcmp(old + i, &(uint64_t){0}, sizeof(uint64_t)) != 0)
            return false;
    return true;
}

static void tell(struct code_copier *copier, uint64_t sample_time, const struct code_note *note,
                 struct code_version *version)
{
    *version = code_version_after(version, note);
    if (copier->target.code_notes)
        code_note_append(copier->target.code_notes, sample_time, note);
}

static void read_again(struct code_copier *copier, const struct probe *probe, uint64_t sample_time,
                       struct piece *piece)
{
    struct code_version *version = &piece->version;
    const uint8_t *old = version->code.bytes;
    uint8_t bytes[PIECE_BYTES];
    piece->read_time = capture_clock_now();
    bool is_read = probe_read(probe, piece->address, bytes, sizeof bytes) == sizeof bytes;
    struct code_note note = {probe->task->pid, piece->address,
                             MAX(piece->read_time, version->doubtful_until),
                             version->contested_until, cursor_over(old, version->code.size)};
    if (is_read && (!old || memcmp(old, bytes, sizeof bytes) != 0)) {
        if (old && (sample_time < version->contested_until || !has_only_grown(old, bytes))) {
            note.doubtful_until = UINT64_MAX;
            note.contested_until = piece->read_time + CONTESTED_NANOSECONDS;
        }
        note.bytes = cursor_over(g_memdup2(bytes, sizeof bytes), sizeof bytes);
        g_free(piece->rival_bytes);
        piece->rival_bytes = g_steal_pointer(&piece->bytes);
        piece->bytes = (void *)note.bytes.at;
        tell(copier, sample_time, &note, version);
    } else if (old && !is_read && version->doubtful_until != UINT64_MAX) {
        // Its process may have gone. What was last read stays, but nothing confirms it any more.
        note.doubtful_until = UINT64_MAX;
        tell(copier, sample_time, &note, version);
    }
}

// Samples come in rounds, so a piece is read once for all those of a round.
static bool find_code(struct live_target *target, const struct task *task, uint64_t time,
                      uint64_t address, struct code_version *version)
{
    struct code_copier *copier = (struct code_copier *)target;
    struct process_code *code = code_of(copier, task->process);
    struct piece *piece = piece_at(code, address);
    if (piece->read_time < time)
        read_again(copier, &(struct probe){task, &code->is_refused}, time, piece);
    *version = piece->version;
    return version->code.size;
}

struct code_copier *code_copier_new(struct binaries *binaries)
{
    struct code_copier *copier = g_new0(struct code_copier, 1);
    copier->target = (struct live_target){.binaries = binaries, .find_code = find_code};
    return copier;
}

void code_copier_free(struct code_copier *copier)
{
    VEC_FOREACH(code, &copier->processes)
        g_clear_pointer(&code->pieces, g_hash_table_unref);
    vec_free(&copier->processes);
    g_free(copier);
}

struct live_target *code_copier_target(struct code_copier *copier)
{
    return &copier->target;
}
