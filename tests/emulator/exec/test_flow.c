/* Random control-flow graphs, irreducible ones too, give each lane what a plain walk gives. This
 * checks the reordering of blocks, the sharing of slots and the masking of diverged lanes. */
#include <stdlib.h>

#include "fixture.h"

#define NODES 12
#define VISITS 60
#define MULTIPLIER 2654435761U

/* A node mixes its number into the lane's value, and goes on by one of the value's bits. */
typedef struct {
    unsigned bit;
    unsigned taken, otherwise; /* NODES is the end. */
} node;

static uint32_t walk(const node *nodes, uint32_t value)
{
    unsigned at = 0;
    for (unsigned visits = 1; at < NODES; visits++) {
        value = (value * MULTIPLIER) + at + 1;
        if (visits == VISITS)
            break;
        at = (value >> nodes[at].bit) & 1 ? nodes[at].taken : nodes[at].otherwise;
    }
    return value;
}

static void load_graph(const node *nodes)
{
    char *body;
    size_t size;
    FILE *out = open_memstream(&body, &size);
    cr_assert(out);
    fprintf(out, ".reg .b32 t<%d>, u<%d>; mov.u32 a, id; mov.u32 b, 0;", NODES, NODES);
    for (unsigned i = 0; i < NODES; i++) {
        fprintf(out, "n%u: mul.lo.u32 t%u, a, %u; add.u32 a, t%u, %u;", i, i, MULTIPLIER, i, i + 1);
        fprintf(out, "and.b32 u%u, a, %u;", i, 1U << nodes[i].bit);
        fprintf(out, "add.u32 b, b, 1; setp.eq.u32 q, b, %d; @q bra n%d;", VISITS, NODES);
        fprintf(out, "setp.ne.u32 p, u%u, 0; @p bra n%u;", i, nodes[i].taken);
        if (nodes[i].otherwise != i + 1)
            fprintf(out, "bra n%u;", nodes[i].otherwise);
    }
    fprintf(out, "n%d: st.u32 [own], a; activemask.b32 a; st.u32 [own+128], a;", NODES);
    cr_assert_eq(fclose(out), 0);
    load_body("", body);
    free(body);
}

Test(flow, any_graph_runs_right_and_ends_converged, .init = fixture_open, .fini = fixture_close,
     .timeout = 120)
{
    for (unsigned short graph = 0; graph < 1000; graph++) {
        unsigned short seed[3] = {graph, graph, 1};
        node nodes[NODES];
        for (unsigned i = 0; i < NODES; i++) {
            nodes[i].bit = 16 + (nrand48(seed) % 16);
            nodes[i].taken = nrand48(seed) % (NODES + 1);
            nodes[i].otherwise = nrand48(seed) % 2 ? i + 1 : nrand48(seed) % NODES;
        }
        load_graph(nodes);
        run_kernel("k", 1, 32);
        for (unsigned lane = 0; lane < 32; lane++)
            if (words[lane] != walk(nodes, lane) || words[32 + lane] != UINT32_MAX)
                cr_assert_fail("graph %u, lane %u: %#x with lanes %#x", graph, lane, words[lane],
                               words[32 + lane]);
    }
}
