# shellcheck shell=bash

# fill_page PAGE MARKER TEXT: puts TEXT between `<!-- MARKER: begin -->` and `<!-- MARKER: end -->`.
fill_page() {
    [[ $(grep -cxF -e "<!-- $2: begin -->" -e "<!-- $2: end -->" "$1") == 2 ]] || {
        echo "$1 has no place for '$2'" >&2
        return 1
    }
    TEXT=$3 awk -v marker="<!-- $2:" '
        index($0, marker " end") == 1 { inside = 0 }
        !inside
        index($0, marker " begin") == 1 { inside = 1; print ENVIRON["TEXT"] }' "$1" >"$1.new"
    mv "$1.new" "$1"
}
