// SPDX-License-Identifier: GPL-3.0-or-later
// Lists the files without which a binary's debug information is incomplete: dwz's, .dwo and .dwp.
#pragma once

#include "binaries/binaries.h"

// Caches and bundles hold the file as `part` of `key`. If the key is empty, a reader looks for it
// at `path`. Returns whether to go on.
typedef bool companion_visitor(void *context, int fd, const struct build_id *key, const char *part,
                               const char *path);

// `fd` is the binary's own file or its debug file. Files that cannot be found are passed over.
void dwarf_visit_companions(struct binary *binary, int fd, companion_visitor *visit, void *context);
