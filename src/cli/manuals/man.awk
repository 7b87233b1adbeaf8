# SPDX-License-Identifier: GPL-3.0-or-later
# Writes unspool.1, and unspool-COMMAND.1 for each command.

function roff(line) {
    gsub(/\\/, "\\e", line)
    gsub(/-/, "\\-", line)
    gsub(/'/, "\\(aq", line)
    return line ~ /^\./ ? "\\&" line : line
}

function print_text(page, file,    i, line, is_example, is_gap) {
    print ".SH DESCRIPTION" > file
    for (i = 1; i <= texts[page]; i++) {
        line = text[page, i]
        if (is_example && line !~ /^  /) {
            print ".fi" > file
            is_example = 0
        }
        if (line ~ /^Examples?:$/) {
            print ".SS Examples\n.nf" > file
            is_example = 1
        } else if (line != "") {
            print (is_gap ? ".PP\n" : "") roff(is_example ? substr(line, 3) : line) > file
        }
        is_gap = line == ""
    }
    if (is_example)
        print ".fi" > file
}

function print_options(page, file,    i, key) {
    print ".SH OPTIONS" > file
    for (i = 1; i <= options[page]; i++) {
        key = page SUBSEP i
        if (heading[key])
            print ".SS " roff(heading[key]) > file
        print ".TP\n\\fB" roff(short[key] (short[key] && long[key] ? ", " : "") long[key]) "\\fR" \
            (value[key] ? " \\fI" roff(value[key]) "\\fR" : "") "\n" roff(doc[key]) > file
    }
}

function print_commands(file,    page) {
    print ".SH COMMANDS" > file
    for (page = 1; page <= pages; page++)
        print ".TP\n.BR unspool\\-" name[page] " (1)\n" roff(summary[page]) > file
    print ".SH EXIT STATUS\n0 when done, 1 on failure and 2 for wrong usage.\n" \
        "\\fBrecord\\fR exits with the status of its command." > file
}

END {
    summary[0] = "a sampling profiler for programs built without frame pointers"
    for (page = 0; page <= pages; page++) {
        title = "unspool" (page ? "-" name[page] : "")
        file = out "/" title ".1"
        print ".TH " toupper(title) " 1 \"\" \"" version "\"" > file
        print ".SH NAME\n" roff(title " - " summary[page]) > file
        print ".SH SYNOPSIS\n" roff(usage[page]) > file
        print_text(page, file)
        if (page) {
            print_options(page, file)
            print ".SH SEE ALSO\n.BR unspool (1)" > file
        } else {
            print_commands(file)
        }
        close(file)
    }
}
