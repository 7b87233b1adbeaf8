// SPDX-License-Identifier: LGPL-3.0-or-later
// libunspool: rebuilds a call chain from a copy of a thread's registers and stack.
//
// Open a module for each ELF file, create a walker for each thread of yours, and call
// unspool_walk(). The library opens no file, prints nothing, and trusts none of its input.
// A function that returns NULL sets errno.
//
// A struct that starts with `size` may grow in later versions: zero it, then set `size` to its
// sizeof. Fields beyond a smaller size are read as zero. A function fails with EINVAL if the size
// leaves out a required field or splits one, and with E2BIG if a field that this version of the
// library does not know is set. The other structs change only with the soname.
#ifndef UNSPOOL_H
#define UNSPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct Elf;

enum unspool_arch {
    UNSPOOL_ARCH_X86_64,
    UNSPOOL_ARCH_X86,
    UNSPOOL_ARCH_AARCH64,
};

// How a frame was found. The values here and in unspool_stop never change.
enum unspool_method {
    UNSPOOL_METHOD_SAMPLED, // the interrupted address itself
    UNSPOOL_METHOD_CFI,
    UNSPOOL_METHOD_ORC,
    UNSPOOL_METHOD_ANALYSIS,
    UNSPOOL_METHOD_FRAME_POINTER,
    UNSPOOL_METHOD_KERNEL, // taken from a chain that the kernel made
    // A function that left by a jump, and so has no return address. Its address is the last byte
    // of that jump, or the function's first byte if several of its jumps could have been the one.
    UNSPOOL_METHOD_TAIL_CALL,
    UNSPOOL_METHOD_GAP, // no frame: it stands for callers that a chain lacks, and its address is 0
    // It lies beyond the kernel's copy of the stack, and was read while the thread was preempted.
    // Only the recorder gives it.
    UNSPOOL_METHOD_PREEMPTED_READ,
    UNSPOOL_METHOD_LBR, // from the processor's last branch records; only the commands give it
    UNSPOOL_METHOD_COUNT,
};

// Why a walk ended. Only the first means that the chain is whole.
enum unspool_stop {
    UNSPOOL_STOP_ROOT,
    UNSPOOL_STOP_COPY_TOO_SHORT,
    UNSPOOL_STOP_PAGE_NOT_RESIDENT,
    UNSPOOL_STOP_OTHER_STACK,
    UNSPOOL_STOP_NO_INFO,
    UNSPOOL_STOP_FILE_MISSING,
    UNSPOOL_STOP_FILE_CHANGED,
    UNSPOOL_STOP_BAD_ADDRESS,
    UNSPOOL_STOP_NO_REGISTERS,
    UNSPOOL_STOP_DAMAGED_INFO,
    UNSPOOL_STOP_STACK_MOVED,    // a precise event's address does not belong to this stack
    UNSPOOL_STOP_TOO_DEEP,       // there was no room for more frames
    UNSPOOL_STOP_FRAME_POINTERS, // the kernel followed frame pointers, and not to a root
    UNSPOOL_STOP_UNKNOWN_ARCH,
    UNSPOOL_STOP_RED_ZONE,         // a rule needs a word from just below the stack pointer
    UNSPOOL_STOP_ENTERING_HANDLER, // the return address is being replaced by an exception handler's
    UNSPOOL_STOP_FILE_UNREADABLE,
    UNSPOOL_STOP_BAD_ARGUMENT,    // a struct was refused for its size, as errno says; no frames
    UNSPOOL_STOP_MAPPING_UNKNOWN, // records were lost, so it is not known what code lay there
    UNSPOOL_STOP_KERNEL_ENTERED,  // after a precise event, and so the registers are the kernel's
    UNSPOOL_STOP_LBR_ENDED,       // the last branch records hold no more calls, and not the root's
    UNSPOOL_STOP_LBR_OUT_OF_STEP, // their next call cannot have led to this frame
    UNSPOOL_STOP_COUNT,
};

// A few lower-case words, in static storage.
const char *unspool_method_name(enum unspool_method method);
const char *unspool_stop_name(enum unspool_stop stop);

// The unwind tables and code of one file. Any number of walkers may share it, on any threads.
struct unspool_module;

struct unspool_module_options {
    size_t size;
    // Called at most once, from a walk, when the file's own tables lack an address. Returns the
    // separate debug file on the same terms as `elf` below, or NULL.
    struct Elf *(*find_debug_file)(void *context);
    void *context;
};

// `elf` must outlive the module, and nothing else may use it meanwhile. `options` may be NULL.
struct unspool_module *unspool_module_open(struct Elf *elf,
                                           const struct unspool_module_options *options);
// Walkers that have seen the module must not walk again.
void unspool_module_close(struct unspool_module *module);

// Finds the range of link-time addresses of the function at `address`, by the file's unwind tables.
// Where those are silent, it goes by the symbols, and then by what the instructions show.
bool unspool_module_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                                  uint64_t *end);

// One executable mapping of the sampled process.
struct unspool_mapping {
    uint64_t start, end;
    uint64_t offset;               // of `start` in the file
    struct unspool_module *module; // or NULL, and then:
    enum unspool_stop absence;     // NO_INFO for generated code, else one of the FILE_ reasons
    uint64_t orc_entry;            // for kernel code, in place of a module; otherwise 0
};

// The executable mappings of a process at one moment.
struct unspool_space {
    size_t size;
    // Not zero. Walkers cache by it, so it must change whenever an answer of `find` would.
    uint64_t id;
    bool (*find)(void *context, uint64_t address, struct unspool_mapping *mapping);
    void *context; // optional
    // Optional, to follow tail calls that come after a call into another file. Gives the lowest
    // mapping from `address` on whose file may export the function `name`. It is right to give
    // every mapping.
    bool (*find_exporter)(void *context, const char *name, uint64_t address,
                          struct unspool_mapping *mapping);
};

#define UNSPOOL_REGISTER_COUNT 32

enum unspool_piece_kind {
    UNSPOOL_PIECE_STACK,
    UNSPOOL_PIECE_CODE, // generated code; for more than a little of it, `find_code` is faster
    // Addresses at which a copy of stack had to end, since the page is not resident or the stack's
    // mapping ends there. Its `bytes` are not read.
    UNSPOOL_PIECE_HOLE,
};

// A copy of some of the sampled process's memory.
struct unspool_piece {
    enum unspool_piece_kind kind;
    uint64_t address;
    const void *bytes;
    size_t size;
};

// Some generated code, such as a page or a function. What it points to must last for the walk.
struct unspool_code {
    uint64_t address;
    const void *bytes;
    size_t size;
    // Walkers cache rules by it, so it must differ if the three fields above do, as a hash of them
    // would. With 0 nothing is cached, and 1 is reserved.
    uint64_t id;
    // It was first seen after the sample, and other code may have been there. The walk then ends
    // where its rule may skip a caller.
    bool may_be_newer;
};

// The CFI of one generated function, as in a jitdump's unwinding record.
struct unspool_code_cfi {
    uint64_t address;     // of the function
    const void *eh_frame; // a section whose first FDE describes it
    size_t size;
};

// How the code that a process generates lays out its frames.
enum unspool_frame_layout {
    // It may keep a frame pointer, which is followed where no return address lies beneath it.
    UNSPOOL_LAYOUT_FRAME_POINTER,
    UNSPOOL_LAYOUT_OPAQUE, // some of it keeps none, so following one would skip frames
    // All of it puts nothing on the stack but a word to align it. On an architecture for which the
    // library knows no such frame, this counts as OPAQUE.
    UNSPOOL_LAYOUT_PADDING_ONLY,
    // Every function that makes a call saves the frame pointer just beneath its return address, and
    // keeps the stack aligned. An interpreter among them has a frame pointer, keeps its caller's
    // stack pointer in the word beneath that, and is returned to at addresses that follow no call.
    UNSPOOL_LAYOUT_SAVES_FRAME_POINTER,
    UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER, // and also points the register there
    // Every function that makes a call or uses the stack starts by setting up a frame pointer.
    UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER,
};

struct unspool_sample {
    size_t size;
    enum unspool_arch arch;
    uint64_t ip;
    uint64_t registers[UNSPOOL_REGISTER_COUNT]; // by DWARF number
    uint32_t known_registers;                   // a bit for each
    const void *stack;                          // a copy that starts at the stack pointer
    size_t stack_size;

    // The rest is optional.
    bool stack_hit_limit; // the copy is as long as was asked for, so no absent page ended it
    // For a precise event, the instruction that caused it, which ran some time before the stack was
    // copied. The chain then starts there. It may equal `ip`. For other events, 0.
    uint64_t event_ip;
    enum unspool_frame_layout generated_frames;
    // More memory: the rest of a long stack, or another stack that this one leads to, such as a
    // kernel's task stack beneath its interrupt stack. List pieces of stack innermost first, since
    // a walk that has moved on to one no longer reads those before it.
    const struct unspool_piece *pieces;
    size_t piece_count;
    bool wants_tail_calls; // frames of UNSPOOL_METHOD_TAIL_CALL
    // Gives the generated code that lay at an address when the sample was taken. `code` comes
    // zeroed. Without the code, a walk can only follow frame pointers through it.
    bool (*find_code)(void *context, uint64_t address, struct unspool_code *code);
    // Is asked where the instructions give no rule.
    bool (*find_code_cfi)(void *context, uint64_t address, struct unspool_code_cfi *cfi);
    void *code_context; // for both
    // For a precise event whose `ip` equals `event_ip`: the address at which the stack was copied,
    // or 0 if that is not known. The other registers may be from either moment.
    uint64_t interrupt_ip;
};

// The caller's room for a chain, innermost frame first. Addresses are ready for lookup: a return
// address less one, an interrupted address unchanged.
struct unspool_trace {
    uint64_t *addresses;
    uint8_t *methods; // enum unspool_method
    size_t capacity;
    size_t count; // set by the walk
};

// The ORC tables of a Linux kernel or module, as loaded. Any threads may share them.
struct unspool_orc;

struct unspool_orc_options {
    size_t size;
    const char *release; // as uname gives it: older tables do not state their format
    // Returns the address at which a section was loaded, or 0. Of a kernel, only ".text" is asked.
    uint64_t (*locate)(void *context, const char *section);
    void *context; // optional
};

// Keeps neither argument. errno is ENOENT if the file has no tables for an architecture that we
// know, ENOTSUP if their format is not known, and EINVAL if they are damaged.
struct unspool_orc *unspool_orc_open(struct Elf *elf, const struct unspool_orc_options *options);
void unspool_orc_close(struct unspool_orc *orc);
// Gives the range around `address` and its `orc_entry`, which may be stored and used elsewhere.
bool unspool_orc_find(const struct unspool_orc *orc, uint64_t address,
                      struct unspool_mapping *mapping);

// Holds the rule cache. One thread uses it at a time.
struct unspool_walker;

struct unspool_walker *unspool_walker_new(void);
void unspool_walker_free(struct unspool_walker *walker);

enum unspool_stop unspool_walk(struct unspool_walker *walker, const struct unspool_space *space,
                               const struct unspool_sample *sample, struct unspool_trace *trace);
// The same, and fills an array of the trace's capacity with the stack pointer that each frame had
// in the copy. For a caller, that is the one that it will have on return. It is 0 where the walk
// cannot tell.
enum unspool_stop unspool_walk_with_sp(struct unspool_walker *walker,
                                       const struct unspool_space *space,
                                       const struct unspool_sample *sample,
                                       struct unspool_trace *trace, uint64_t *stack_pointers);

// A hint that this sample will be walked in a moment, which lets memory be read meanwhile. It pays
// when samples lie in a large file: give it two or three samples ahead. It ignores structs that the
// walk would refuse.
void unspool_prefetch(struct unspool_walker *walker, const struct unspool_space *space,
                      const struct unspool_sample *sample);

// Whether a chain that ends at this lookup address is whole. For chains made by other means. It is
// false, with errno set, if `space` is refused for its size.
bool unspool_is_root(struct unspool_walker *walker, const struct unspool_space *space,
                     uint64_t address);

// Checks a chain that was made by following frame pointers, as the kernel does, against the code.
// A function that keeps none hides its caller. The chain is cut there, or gets an entry of
// UNSPOOL_METHOD_GAP if the frames beyond check out. `link_register` is the sample's, or 0; where
// it holds the first caller, that is put in, and so are tail calls. The result is ROOT if no frame
// can be missing, and otherwise FRAME_POINTERS.
enum unspool_stop unspool_check_chain(struct unspool_walker *walker,
                                      const struct unspool_space *space, uint64_t link_register,
                                      struct unspool_trace *trace);

#ifdef __cplusplus
}
#endif

#endif
