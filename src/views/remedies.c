// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/remedies.h"

#include "perfdata/stack_notes.h"

static const char *explain_stop(enum unspool_stop stop)
{
    switch (stop) {
    case UNSPOOL_STOP_COPY_TOO_SHORT:
        return "The stack is deeper than the kernel's copy. 'unspool record' reads up to 8 MiB "
               "more, from soon after the first such stack on; perf does not.";
    case UNSPOOL_STOP_PAGE_NOT_RESIDENT:
        return "The kernel's copy ends at the first stack page that was never touched, usually "
               "within a large local array. 'unspool record' touches such pages once it has met "
               "them, or reads past them; perf does not.";
    case UNSPOOL_STOP_OTHER_STACK:
        return "The callers are on another stack, and the kernel copies only one. 'unspool record' "
               "reads the other too where the code says where it is, as for signal handlers and "
               "most of Go's runtime; perf does not.";
    case UNSPOOL_STOP_NO_INFO:
        return "This code has no unwind tables, and neither its instructions nor a frame pointer "
               "led to a caller. Build it with -fasynchronous-unwind-tables, add .cfi directives "
               "to assembly, or install its debug file. If it is generated code, record with "
               "'unspool record', which reads that from the process, and as a user who may trace "
               "the process. It must still be running a tenth of a second after the sample.";
    case UNSPOOL_STOP_FILE_MISSING:
        return "The file could not be found. Run 'unspool archive' where the recording was made, "
               "and give the unpacked bundle to --symfs. Stored chains cannot be unwound again: "
               "record anew.";
    case UNSPOOL_STOP_FILE_CHANGED:
        return "The file is not the one that was running. Put that version under a directory for "
               "--symfs, or record anew.";
    case UNSPOOL_STOP_FILE_UNREADABLE:
        return "The file is there, but could not be opened; a warning gives the cause. Mend that, "
               "and record anew unless the recording has stack copies.";
    case UNSPOOL_STOP_BAD_ADDRESS:
        return "The return address points at no code: this function's unwind tables are wrong, or "
               "its stack was overwritten. If it is the entry of a fiber, give it zero as its "
               "return address, or mark it with .cfi_undefined.";
    case UNSPOOL_STOP_MAPPING_UNKNOWN:
        return "A full ring lost records, or the program moved its code, so it is not known which "
               "file lay at this address. Record with a lower -F or larger rings (-m). After a "
               "loss, 'unspool record' asks the process again, and perf does not.";
    case UNSPOOL_STOP_NO_REGISTERS:
        return "The sample has no user registers. A few are normal, as processes and signal "
               "handlers start and end. If "
               "it is all of them, record with 'unspool record' or --call-graph dwarf,65528.";
    case UNSPOOL_STOP_DAMAGED_INFO:
        return "The file's unwind tables cannot be read. Reinstall or rebuild it; 'readelf "
               "--debug-dump=frames' shows the damage.";
    case UNSPOOL_STOP_STACK_MOVED:
        return "With a precise event, the program runs on before its stack is copied, and here the "
               "code does not show which callers the event had. That is rarer with 'unspool "
               "record', which keeps the address of the interrupt too, and does not happen "
               "without :p, :pp or :ppp.";
    case UNSPOOL_STOP_KERNEL_ENTERED:
        return "The program entered the kernel between a precise event and its interrupt, so the "
               "sample has the kernel's registers and no copy of the stack. A few are normal. It "
               "does not happen without :p, :pp or :ppp.";
    case UNSPOOL_STOP_LBR_ENDED:
        return "The processor's last branch records hold only the latest calls, most often 32, and "
               "none from before the recording began. Outer calls that were pushed out stay lost. "
               "Record with 'unspool record' or --call-graph dwarf,65528.";
    case UNSPOOL_STOP_LBR_OUT_OF_STEP:
        return "The next call in the processor's last branch records cannot have led to this "
               "function. They do not follow signals, exceptions, long jumps or switches between "
               "fibers. Record with 'unspool record' or --call-graph dwarf,65528.";
    case UNSPOOL_STOP_TOO_DEEP:
        return "The chain has more frames than could be kept. If the kernel made it, raise "
               "kernel.perf_event_max_stack, or record with --kernel-stack copy. Otherwise, --raw "
               "keeps 16,384 frames where the default file keeps about 8,000.";
    case UNSPOOL_STOP_FRAME_POINTERS:
        return "The recording holds only the kernel's walk of frame pointers, and this function "
               "keeps none there, or its code cannot be checked. For a program's code, record with "
               "'unspool record' or --call-graph dwarf,65528. The kernel's code is checked only "
               "where /proc/kcore can be read: record as root, and outside a container.";
    case UNSPOOL_STOP_UNKNOWN_ARCH:
        return "unspool unwinds x86-64, 32-bit x86 and aarch64, and libunwind only the "
               "architecture that it was built for. For others, build with frame pointers and "
               "record with 'perf record -g'.";
    case UNSPOOL_STOP_RED_ZONE:
        return "This function keeps the way to its caller below the stack pointer, where the "
               "kernel's copy does not reach. Only a change to its assembly can mend that.";
    case UNSPOOL_STOP_ENTERING_HANDLER:
        return "In the last step of a throw, a panic or a longjmp, the runtime overwrites its own "
               "return address. Nothing mends that, and it is a small part of each exception's "
               "cost.";
    case UNSPOOL_STOP_ROOT:
    case UNSPOOL_STOP_BAD_ARGUMENT:
    case UNSPOOL_STOP_COUNT:
        break;
    }
    return "A later version of unspool gave this reason. Read the recording with that one.";
}

static const struct {
    enum read_obstacle obstacle;
    const char *remedy;
} obstacles[] = {
    {READ_TURNED_OFF, "Record without --no-stack-reads."},
    {READ_CHANGES_EVENT, "Here it did not read, since preempting the thread would add to an event "
                         "that was recorded. Record the other events without those of the "
                         "scheduler, --off-cpu, tracepoints or breakpoints."},
    {READ_REFUSED, "Here it was not allowed to read a process's memory. Have unspool start the "
                   "program, set kernel.yama.ptrace_scope to 0, or run it as root or with "
                   "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, which a container must be given."},
    {READ_NO_WITNESS,
     "Here it could not follow a thread's switches. Raise 'ulimit -l' and 'ulimit -n'."},
    {READ_TOO_COSTLY,
     "Here the reads would have taken over a third of the program's time. Take fewer samples."},
    {READ_TOO_LATE, "Here the thread had sometimes run on before it could be read. That is rarer "
                    "on an idle machine, and as root."},
};

char *remedy_for(enum unspool_stop stop, uint32_t read_obstacles)
{
    GString *remedy = g_string_new(explain_stop(stop));
    if (stop != UNSPOOL_STOP_COPY_TOO_SHORT && stop != UNSPOOL_STOP_PAGE_NOT_RESIDENT &&
        stop != UNSPOOL_STOP_OTHER_STACK)
        read_obstacles = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(obstacles); i++) {
        if (read_obstacles & obstacles[i].obstacle)
            g_string_append_printf(remedy, " %s", obstacles[i].remedy);
    }
    return g_string_free(remedy, false);
}
