// SPDX-License-Identifier: GPL-3.0-or-later
// From addresses to functions, inlined calls and source lines.
#pragma once

#include "process/machine.h"

enum code_kind {
    CODE_USER,
    CODE_KERNEL,
    CODE_JIT,
    CODE_UNMAPPED,
};

// Code, apart from where and when it was mapped. It has one name, whenever it is hit.
struct place {
    uint32_t id; // dense, from 0
    enum code_kind kind;
};

// Strings are raw bytes, and live as long as the symbolizer.
struct source_frame {
    const char *function; // demangled in full; never NULL
    const char *file;     // or NULL
    uint32_t line;        // or 0
    const uint8_t *md5;   // of the file as the compiler read it; or NULL
};

struct resolution {
    // Innermost first, and at least one. All but the last were inlined.
    const struct source_frame *frames;
    uint32_t frame_count;
    const char *const *aliases; // other names of the last frame's function, up to a NULL; or NULL
    const char *object_path;    // such as "/usr/lib/libc.so.6" or "[kernel.kallsyms]"
    struct build_id build_id;
    uint64_t address;         // at link time, if the file was found
    uint64_t function_offset; // from the start of the symbol
    // If several functions with equal code were folded into this one, `aliases` names them all, and
    // this has the frames that each of them would have. The resolution's own frame names them all.
    const struct resolution *twins;
    // The function that the source calls here, once symbols_find_callees() has looked; or NULL.
    const char *callee;
    bool was_asked_for_callee;
};

struct symbols_options {
    const char *symfs;             // or NULL
    const char *vmlinux;           // or NULL
    bool want_inlines, want_lines; // with neither, no DWARF is read
    bool want_callees;             // set by symbols_find_callees()
    bool want_patterns;            // the text of regular expressions, in generated code's names
    unsigned threads;
};

struct symbols;

// Borrows the recording and the binaries, and must be freed before them.
struct symbols *symbols_new(const struct recording *recording, struct binaries *binaries,
                            const struct symbols_options *options);
void symbols_free(struct symbols *symbols);
DEFINE_OWNED(symbols)

// Takes every record that is not a sample, in order, with the task that it tells of.
void symbols_observe(struct symbols *symbols, const struct record *record, const struct task *task);

// Cheap. Only a CODE_JIT result depends on more than the address and the task's space or kernel.
// What the task points to must outlive the symbolizer.
struct place symbols_place(struct symbols *symbols, const struct task *task, uint64_t address,
                           bool is_kernel, uint64_t time);
uint32_t symbols_place_count(const struct symbols *symbols);

// Names the places that are `wanted`, by id, or all for NULL. It opens each file once for all of
// them, so calls should be few. Places keep their names, and no warning is given twice.
void symbols_resolve(struct symbols *symbols, const bool *wanted);
// Names the `wanted` places again, with their callees. This is for the callers of folded functions.
void symbols_find_callees(struct symbols *symbols, const bool *wanted);
// Names generated code again, with lines. It is in no file that could be asked for them later.
void symbols_add_generated_lines(struct symbols *symbols);
// Its `frames` are NULL unless the place has been named. Valid until the next call above.
const struct resolution *symbols_resolution(const struct symbols *symbols, uint32_t place);
enum code_kind symbols_kind(const struct symbols *symbols, uint32_t place);
// The file that a CODE_USER place lies in, and NULL for any other.
struct binary *symbols_binary(const struct symbols *symbols, uint32_t place);

struct image;

// The file of the kernel itself, or NULL. The kernel ran `*slide` bytes above its addresses.
struct image *symbols_open_kernel(const struct symbols *symbols, uint64_t *slide);
// Names addresses of link time that need not have been hit. Only `with_source` reads any DWARF.
void symbols_name_addresses(struct symbols *symbols, struct image *image, bool with_source,
                            const uint64_t *addresses, size_t count, struct resolution *results);
