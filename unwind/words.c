// SPDX-License-Identifier: LGPL-3.0-or-later
// The words in which methods and stop reasons are shown.
#include "unspool.h"

const char *unspool_method_name(enum unspool_method method)
{
    static const char *const names[UNSPOOL_METHOD_COUNT] = {
        [UNSPOOL_METHOD_SAMPLED] = "sampled",
        [UNSPOOL_METHOD_CFI] = "cfi",
        [UNSPOOL_METHOD_ORC] = "orc",
        [UNSPOOL_METHOD_ANALYSIS] = "analysis",
        [UNSPOOL_METHOD_FRAME_POINTER] = "frame pointer",
        [UNSPOOL_METHOD_KERNEL] = "kernel's chain",
        [UNSPOOL_METHOD_TAIL_CALL] = "tail call",
        [UNSPOOL_METHOD_GAP] = "gap",
        [UNSPOOL_METHOD_PREEMPTED_READ] = "preempted read",
        [UNSPOOL_METHOD_LBR] = "lbr",
    };
    return (unsigned)method < UNSPOOL_METHOD_COUNT ? names[method] : "unknown method";
}

const char *unspool_stop_name(enum unspool_stop stop)
{
    static const char *const names[UNSPOOL_STOP_COUNT] = {
        [UNSPOOL_STOP_ROOT] = "reached the root",
        [UNSPOOL_STOP_COPY_TOO_SHORT] = "stack copy too short",
        [UNSPOOL_STOP_PAGE_NOT_RESIDENT] = "stack page not resident",
        [UNSPOOL_STOP_OTHER_STACK] = "other stack",
        [UNSPOOL_STOP_NO_INFO] = "no unwind information",
        [UNSPOOL_STOP_FILE_MISSING] = "file missing",
        [UNSPOOL_STOP_FILE_CHANGED] = "file changed",
        [UNSPOOL_STOP_BAD_ADDRESS] = "bad address",
        [UNSPOOL_STOP_NO_REGISTERS] = "no registers",
        [UNSPOOL_STOP_DAMAGED_INFO] = "damaged unwind information",
        [UNSPOOL_STOP_STACK_MOVED] = "stack moved after the event",
        [UNSPOOL_STOP_TOO_DEEP] = "too many frames",
        [UNSPOOL_STOP_FRAME_POINTERS] = "frame pointers only",
        [UNSPOOL_STOP_UNKNOWN_ARCH] = "unsupported architecture",
        [UNSPOOL_STOP_RED_ZONE] = "red zone not copied",
        [UNSPOOL_STOP_ENTERING_HANDLER] = "entering an exception handler",
        [UNSPOOL_STOP_FILE_UNREADABLE] = "file unreadable",
        [UNSPOOL_STOP_BAD_ARGUMENT] = "struct of the wrong size",
        [UNSPOOL_STOP_MAPPING_UNKNOWN] = "mapping unknown",
        [UNSPOOL_STOP_KERNEL_ENTERED] = "kernel entered after the event",
        [UNSPOOL_STOP_LBR_ENDED] = "end of the LBR stack",
        [UNSPOOL_STOP_LBR_OUT_OF_STEP] = "LBR stack out of step",
    };
    return (unsigned)stop < UNSPOOL_STOP_COUNT ? names[stop] : "unknown reason";
}
