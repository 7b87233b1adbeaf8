# SPDX-License-Identifier: GPL-3.0-or-later
# Reads the --help of unspool (page 0) and of each command (pages 1 to `pages`) into:
#   name[page], summary[page], usage[page]
#   text[page, 1..texts[page]]: the lines of prose and the examples
#   short, long, value, doc, choices and heading [page, 1..options[page]]

BEGIN { pages = -1 }

/^Usage: / {
    name[++pages] = pages ? $3 : ""
    summary[pages] = summaries[$3]
    usage[pages] = substr($0, 8)
    next
}

/^Commands:/ || /^Mandatory or optional/ { next }

!pages && /^  [a-z]+  +[^ ]/ {
    command = $1
    sub(/^ +[a-z]+ +/, "")
    summaries[command] = $0
    next
}

/^  -.|^      --/ {
    key = pages SUBSEP (++options[pages])
    while ($1 ~ /^-/) {
        word = $1
        sub(/^ *[^ ]+ */, "")
        is_last = !sub(/,$/, "", word)
        if (split(word, parts, /\[?=/) > 1)
            value[key] = parts[2]
        if (word ~ /^--/)
            long[key] = parts[1]
        else
            short[key] = word
        if (is_last)
            break
    }
    if (!long[key] && $1 ~ /^[A-Z]+$/) {
        value[key] = $1
        sub(/^[A-Z]+ */, "")
    }
    describe(key, $0)
    next
}

/^ [^ ].*:$/ {
    heading[pages, options[pages] + 1] = substr($0, 2, length($0) - 2)
    next
}

# The description of an option whose name fills its line.
/^                    +[^ ]/ {
    sub(/^ +/, "")
    describe(key, $0)
    next
}

{ text[pages, ++texts[pages]] = $0 }

# A value's choices are the words of the first "a, b or c" in its description.
function describe(key, line) {
    doc[key] = line
    if (value[key] ~ /^(NAME|KIND|KEYS|MODE|HOW|ENGINE)$/ &&
        match(line, /[a-z]+(, [a-z]+)* (or|and) [a-z]+( \(|$)/)) {
        choices[key] = substr(line, RSTART, RLENGTH)
        gsub(/,| or| and| \($/, "", choices[key])
    }
}
