# Turns the C and CUDA blocks of Markdown pages into one CUDA file. Each block gets a namespace.
# A paragraph that begins like a declaration stays at that level, and the others become the body of
# a function. Compiler messages name the page and its line.

function end_block() {
    printf "%snamespace block_%d {\n%svoid statements() {\n%s}\n}\n",
        includes, ++blocks, declarations, statements
    includes = declarations = statements = ""
    inside = 0
}

inside && /^```/ { end_block(); next }
/^```(c|cpp|cuda)$/ { inside = 1; depth = 0; fresh = 1; next }
!inside { next }
/^$/ && depth == 0 { fresh = 1; next }

{
    line = sprintf("#line %d \"%s\"\n%s\n", FNR, FILENAME, $0)
    if (fresh)
        declares = /^(static|template|struct|typedef|__global__|__device__) /
    fresh = 0
    depth += gsub(/[{]/, "{") - gsub(/[}]/, "}")
    if (/^#include/)
        includes = includes line
    else if (declares)
        declarations = declarations line
    else
        statements = statements line
}
