# SPDX-License-Identifier: GPL-3.0-or-later
# Prints the completion for bash. Where it offers nothing, bash offers files.

function print_values(page,    i, key) {
    for (i = 1; i <= options[page]; i++) {
        key = page SUBSEP i
        if (choices[key])
            print "    '" name[page] " " long[key] "'" \
                (short[key] ? " | '" name[page] " " short[key] "'" : "") \
                ") words='" choices[key] "' ;;"
    }
}

function long_options(page,    i, list) {
    for (i = 1; i <= options[page]; i++)
        list = list " " (long[page, i] ? long[page, i] : short[page, i])
    return substr(list, 2)
}

END {
    print "_unspool() {"
    print "    local current=${COMP_WORDS[COMP_CWORD]#=} previous=${COMP_WORDS[COMP_CWORD - 1]} words="
    print "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}"
    print "    case \"${COMP_WORDS[1]} $previous\" in"
    for (page = 1; page <= pages; page++)
        print_values(page)
    print "    esac"
    print "    case \"${COMP_WORDS[1]} $current\" in"
    for (page = 1; page <= pages; page++) {
        print "    '" name[page] " -'*) words='" long_options(page) "' ;;"
        commands = commands name[page] " "
    }
    print "    esac"
    print "    ((COMP_CWORD == 1)) && words='" commands "--help --version'"
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")"
    print "}"
    print "complete -o default -F _unspool unspool"
}
