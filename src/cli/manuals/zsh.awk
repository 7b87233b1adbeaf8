# SPDX-License-Identifier: GPL-3.0-or-later
# Prints the completion for zsh.

function quote(line) {
    gsub(/'/, "'\"'\"'", line)
    return "'" line "'"
}

function action(key) {
    if (choices[key])
        return "(" choices[key] ")"
    return value[key] == "FILE" ? "_files" : value[key] == "DIR" ? "_files -/" : " "
}

function print_option(key, option, joint,    help, label) {
    help = doc[key]
    gsub(/[][\\]/, "\\\\&", help)
    label = value[key]
    gsub(/:/, " ", label)
    if (option && option != "-?")
        print "        " quote("*" option (label ? joint : "") "[" help "]" \
            (label ? ":" label ":" action(key) : "")) " \\"
}

END {
    print "#compdef unspool\n\nif ((CURRENT == 2)); then\n    local -a subcommands=("
    for (page = 1; page <= pages; page++)
        print "        " quote(name[page] ":" summary[page])
    print "    )\n    _describe command subcommands\n    return\nfi\n"
    print "shift words\n((CURRENT--))\ncase $words[1] in"
    for (page = 1; page <= pages; page++) {
        print name[page] ")\n    _arguments -s -S \\"
        for (i = 1; i <= options[page]; i++) {
            print_option(page SUBSEP i, short[page, i], "+")
            print_option(page SUBSEP i, long[page, i], "=")
        }
        print "        '*" (name[page] == "record" ? "::command:_normal" : ":file:_files") "' ;;"
    }
    print "esac"
}
