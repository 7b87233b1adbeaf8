// SPDX-License-Identifier: GPL-3.0-or-later
// The files of this folder, joined and embedded by the build.
#pragma once

extern const char asset_svg_script[], asset_svg_style[];
extern const char asset_page_script[], asset_page_style[], asset_page_body[];
