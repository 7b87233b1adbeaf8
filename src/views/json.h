// SPDX-License-Identifier: GPL-3.0-or-later
// What the JSON outputs add to jansson.
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

// An integer, unless it is too large for jansson's.
json_t *json_count(uint64_t count);
// A string of any bytes, cleaned; null for NULL.
json_t *json_text(const char *bytes);
// Both release the value. The first indents it and ends the line.
void json_print(json_t *value, FILE *stream);
void json_print_compact(json_t *value, FILE *stream);
