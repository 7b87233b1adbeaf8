// SPDX-License-Identifier: GPL-3.0-or-later
// Files from the debuginfod servers that DEBUGINFOD_URLS names.
#pragma once

#include "base/build_id.h"

enum download_kind {
    DOWNLOAD_EXECUTABLE,
    DOWNLOAD_DEBUG_FILE,
};

struct downloader;

// NULL if no server is named.
struct downloader *downloader_new(void);
void downloader_free(struct downloader *downloader);

// Returns a descriptor of a file with this build id, or -1. Takes NULL, and is safe from any
// thread.
int downloader_fetch(struct downloader *downloader, enum download_kind kind,
                     const struct build_id *id, const char *name);
