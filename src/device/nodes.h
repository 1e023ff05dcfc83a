/* Reads what has been added to the graph that the entered stream is capturing. */
#ifndef RK_DEVICE_NODES_H
#define RK_DEVICE_NODES_H

#include "base/spans.h"
#include "device/device.h"

/* A zeroed list is empty; free() its items. */
typedef RK_VECTOR(struct CUgraphNode_st *) rk_nodes;

typedef enum rk_node_kind {
    RK_NODE_UNKNOWN, /* It may do anything. */
    RK_NODE_KERNEL,
    RK_NODE_PLAIN, /* It touches `read` and `written`, which may be empty, and nothing else. */
} rk_node_kind;

/* Its pointers are the graph's own. */
typedef struct rk_node {
    rk_node_kind kind;
    cudaKernel_t kernel;
    dim3 grid, block;
    void **params;         /* One for each argument, or NULL if they are packed. */
    unsigned char *packed; /* All of the arguments, in `packed_size` bytes. */
    size_t packed_size;
    rk_span read, written; /* Of several rows, these are the first. */
} rk_node;

/* Fills an empty list with the graph's nodes. */
rk_status rk_nodes_list(rk_nodes *nodes);

/* The same, oldest first, but for those in `earlier`. That list gets sorted. */
rk_status rk_nodes_list_new(rk_nodes *earlier, rk_nodes *nodes);

/* A node that the driver will not describe is unknown. */
rk_node rk_node_read(struct CUgraphNode_st *handle);

#endif
