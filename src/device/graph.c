/* Builds graphs from scripts, and keeps them for the next script of the same form. */
#include "device/graph.h"

#include "device/driver.h"

#include <stdlib.h>

enum {
    MAX_GRAPHS = 256, /* in one set */
    MAX_COMMANDS = 32768,
    /* A node takes about three launches' time to build, and the device idles meanwhile. A script
     * of more commands than this is not worth that until it has come twice. */
    LONG_SCRIPT = 96,
};

/* Nodes of an executable graph, and the script that they hold now. */
typedef struct held_script {
    rk_script script;
    CUgraphNode *nodes; /* by command */
} held_script;

typedef struct rk_graph {
    struct rk_graph *next;
    uint64_t form; /* a hash of all that cannot be updated */
    held_script work;
    held_script survey; /* ahead of the work, in a graph whose shapes keep changing; else empty */
    CUgraph graph;
    CUgraphExec executable;
    CUgraphConditionalHandle condition;
} rk_graph;

/* A node, and for each lane how many of its nodes have finished when this one has. */
typedef struct milestone {
    CUgraphNode node;
    unsigned passed[RK_LANES];
} milestone;

/* What a lane's next node must follow: the latest known node of each lane. */
typedef struct tail {
    milestone of[RK_LANES];
} tail;

typedef struct builder {
    const rk_device *device;
    rk_script *script;
    CUgraph graph;
    CUgraph body; /* between IF and END_IF, where nodes go instead */
    CUgraphConditionalHandle condition;
    tail tails[RK_LANES];
    tail body_tail;
} builder;

/* The gate's second argument is the handle, which only the graph knows. */
static void **arguments_of(rk_script *script, const rk_command *command,
                           CUgraphConditionalHandle *condition)
{
    void **arguments = rk_script_arguments(script, command);
    if (command->kind == RK_COMMAND_IF)
        arguments[1] = condition;
    return arguments;
}

/* Two versions of the driver's struct have these same fields. */
#define KERNEL_NODE(device, command, arguments)          \
    {                                                    \
        .kern = (command)->entry->handle,                \
        .ctx = (device)->contexts[(command)->lane],      \
        .gridDimX = (command)->shape.grid.x,             \
        .gridDimY = (command)->shape.grid.y,             \
        .gridDimZ = (command)->shape.grid.z,             \
        .blockDimX = (command)->shape.block.x,           \
        .blockDimY = (command)->shape.block.y,           \
        .blockDimZ = (command)->shape.block.z,           \
        .sharedMemBytes = (command)->shape.shared_bytes, \
        .kernelParams = (arguments),                     \
    }

/* Whether another node of the tail follows the one from `lane`. An edge to it would only cost. */
static bool implied(const tail *after, unsigned lane)
{
    for (unsigned other = 0; other < RK_LANES; other++) {
        if (other != lane && after->of[other].passed[lane] >= after->of[lane].passed[lane])
            return true;
    }
    return false;
}

static size_t edges_to(const tail *after, CUgraphNode edges[RK_LANES])
{
    size_t count = 0;
    for (unsigned lane = 0; lane < RK_LANES; lane++) {
        if (after->of[lane].node && !implied(after, lane))
            edges[count++] = after->of[lane].node;
    }
    return count;
}

static rk_status append(CUgraph graph, tail *after, rk_lane lane, CUgraphNodeParams *params)
{
    CUgraphNode edges[RK_LANES];
    const size_t count = edges_to(after, edges);
    milestone next = {0};
    for (unsigned other = 0; other < RK_LANES; other++)
        next.passed[other] = after->of[other].passed[other];
    RK_TRY(RK_CU(GraphAddNode, &next.node, graph, count ? edges : NULL, NULL, count, params));
    next.passed[lane]++;
    after->of[lane] = next;
    return RK_OK;
}

static rk_status add_kernel(builder *b, const rk_command *command, CUgraphNode *node)
{
    /* Unused bytes of the union must be zero, which an initialiser does not promise. */
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params);
    params.type = CU_GRAPH_NODE_TYPE_KERNEL;
    params.kernel = (CUDA_KERNEL_NODE_PARAMS_v3)KERNEL_NODE(
        b->device, command, arguments_of(b->script, command, &b->condition));
    tail *after = b->body ? &b->body_tail : &b->tails[command->lane];
    RK_TRY(append(b->body ? b->body : b->graph, after, command->lane, &params));
    *node = after->of[command->lane].node;

    CUlaunchAttribute attributes[2];
    const unsigned count = rk_shape_attributes(&command->shape, attributes);
    for (unsigned i = 0; i < count; i++)
        RK_TRY(RK_CU(GraphKernelNodeSetAttribute, *node, attributes[i].id, &attributes[i].value));
    return RK_OK;
}

/* The handle, the gate that sets it, the conditional node and its body share one context. */
static rk_status add_if(builder *b, const rk_command *command, CUgraphNode *gate)
{
    CUcontext context = b->device->contexts[command->lane];
    RK_TRY(RK_CU(GraphConditionalHandleCreate, &b->condition, b->graph, context, 0,
                 CU_GRAPH_COND_ASSIGN_DEFAULT));
    RK_TRY(add_kernel(b, command, gate));

    CUgraphNodeParams params;
    memset(&params, 0, sizeof params);
    params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    params.conditional.handle = b->condition;
    params.conditional.type = CU_GRAPH_COND_TYPE_IF;
    params.conditional.size = 1;
    params.conditional.ctx = context;
    RK_TRY(append(b->graph, &b->tails[command->lane], command->lane, &params));
    b->body = params.conditional.phGraph_out[0];
    b->body_tail = (tail){0};
    return RK_OK;
}

static void order(tail *waiting, const tail *after)
{
    for (unsigned lane = 0; lane < RK_LANES; lane++) {
        if (after->of[lane].passed[lane] > waiting->of[lane].passed[lane])
            waiting->of[lane] = after->of[lane];
    }
}

/* `nodes` receives each command's node; it may be NULL. */
static rk_status build(builder *b, CUgraphNode *nodes)
{
    for (size_t i = 0; i < b->script->commands.count; i++) {
        const rk_command *command = &b->script->commands.items[i];
        CUgraphNode node = NULL;
        switch (command->kind) {
        case RK_COMMAND_LAUNCH:
            RK_TRY(add_kernel(b, command, &node));
            break;
        case RK_COMMAND_ORDER:
            order(&b->tails[command->lane], &b->tails[command->after]);
            break;
        case RK_COMMAND_IF:
            RK_TRY(add_if(b, command, &node));
            break;
        case RK_COMMAND_END_IF:
            b->body = NULL;
            break;
        case RK_COMMAND_CALL:
            return rk_fail(RK_ERR_UNSUPPORTED, "a callback cannot be a node of a graph");
        }
        if (nodes)
            nodes[i] = node;
    }
    return RK_OK;
}

static rk_status build_survey(builder *b, unsigned lanes)
{
    rk_script survey = {0};
    b->script = &survey;
    rk_status status = rk_survey_add(b->device, lanes, &survey);
    if (status == RK_OK)
        status = build(b, NULL);
    b->script = NULL;
    rk_script_free(&survey);
    return status;
}

rk_status rk_graph_capture(const rk_device *device, rk_script *script, cudaStream_t stream,
                           unsigned *surveyed)
{
    builder b = {.device = device};
    CUstreamCaptureStatus capture;
    const CUgraphNode *before = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    RK_TRY(RK_CU(StreamGetCaptureInfo, stream, &capture, NULL, &b.graph, &before, &edges, &count));

    /* Every lane will start from these nodes, so several are first joined in one. */
    milestone *start = &b.tails[RK_LANE_MAIN].of[RK_LANE_MAIN];
    start->passed[RK_LANE_MAIN] = 1;
    start->node = count ? before[0] : NULL;
    if (count > 1) {
        CUgraphNodeParams params;
        memset(&params, 0, sizeof params);
        params.type = CU_GRAPH_NODE_TYPE_EMPTY;
        RK_TRY(RK_CU(GraphAddNode, &start->node, b.graph, before, NULL, count, &params));
    }
    const unsigned used = rk_survey_lanes(script);
    RK_TRY(build_survey(&b, used & ~*surveyed));
    *surveyed |= used;
    b.script = script;
    RK_TRY(build(&b, NULL));

    CUgraphNode ends[RK_LANES];
    const tail *caller = &b.tails[RK_LANE_MAIN];
    return RK_CU(StreamUpdateCaptureDependencies, stream, ends, NULL, edges_to(caller, ends),
                 CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

static void destroy(rk_graph *graph, bool device_gone)
{
    if (!graph)
        return;
    if (graph->executable && !device_gone)
        (void)rk_driver.GraphExecDestroy(graph->executable);
    if (graph->graph && !device_gone)
        (void)rk_driver.GraphDestroy(graph->graph);
    held_script *parts[] = {&graph->work, &graph->survey};
    for (size_t i = 0; i < 2; i++) {
        rk_script_free(&parts[i]->script);
        free((void *)parts[i]->nodes);
    }
    free(graph);
}

static rk_status build_held(builder *b, rk_script *script, held_script *held)
{
    const size_t count = script->commands.count;
    held->nodes = (CUgraphNode *)calloc(count ? count : 1, sizeof *held->nodes);
    if (!held->nodes)
        return rk_fail(RK_ERR_NOMEM, "no memory for a graph of %zu nodes", count);
    b->script = script;
    return build(b, held->nodes);
}

/* The graph begins with a survey of the lanes in `surveyed`. */
static rk_status instantiate(rk_graph *graph, const rk_device *device, rk_script *script,
                             unsigned surveyed)
{
    RK_TRY(rk_script_copy(&graph->work.script, script));
    RK_TRY(rk_survey_add(device, surveyed, &graph->survey.script));
    RK_TRY(RK_CU(GraphCreate, &graph->graph, 0));
    builder b = {.device = device, .graph = graph->graph};
    RK_TRY(build_held(&b, &graph->survey.script, &graph->survey));
    RK_TRY(build_held(&b, script, &graph->work));
    graph->condition = b.condition;
    return RK_CU(GraphInstantiateWithFlags, &graph->executable, graph->graph, 0);
}

static rk_status create(const rk_device *device, rk_script *script, unsigned surveyed,
                        rk_graph **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return rk_fail(RK_ERR_NOMEM, "no memory for a graph");
    return instantiate(*out, device, script, surveyed);
}

static rk_status set_node(rk_graph *graph, CUgraphNode node, const rk_device *device,
                          rk_script *script, const rk_command *command)
{
    const CUDA_KERNEL_NODE_PARAMS_v2 params =
        KERNEL_NODE(device, command, arguments_of(script, command, &graph->condition));
    return RK_CU(GraphExecKernelNodeSetParams, graph->executable, node, &params);
}

static bool same_shape(const rk_command *a, const rk_command *b)
{
    return memcmp(&a->shape, &b->shape, sizeof a->shape) == 0;
}

static rk_status update(rk_graph *graph, const rk_device *device, rk_script *script)
{
    for (size_t i = 0; i < script->commands.count; i++) {
        const rk_command *command = &script->commands.items[i];
        if (!command->entry)
            continue;
        rk_command *held = &graph->work.script.commands.items[i];
        unsigned char *held_params = graph->work.script.params.items + held->params;
        const unsigned char *params = script->params.items + command->params;
        if (same_shape(held, command) &&
            memcmp(held_params, params, command->entry->param_bytes) == 0)
            continue;

        RK_TRY(set_node(graph, graph->work.nodes[i], device, script, command));
        held->shape = command->shape;
        memcpy(held_params, params, command->entry->param_bytes);
    }
    return RK_OK;
}

/* Whether updating the graph would have the driver settle some node's partition anew. */
static bool resettles(const rk_graph *graph, const rk_script *script)
{
    for (size_t i = 0; i < script->commands.count; i++) {
        const rk_command *command = &script->commands.items[i];
        if (command->lane >= RK_LANE_A &&
            !same_shape(command, &graph->work.script.commands.items[i]))
            return true;
    }
    return false;
}

static rk_status resettle_survey(rk_graph *graph, const rk_device *device)
{
    rk_script *survey = &graph->survey.script;
    rk_survey_reshape(survey);
    for (size_t i = 0; i < survey->commands.count; i++) {
        if (survey->commands.items[i].entry)
            RK_TRY(set_node(graph, graph->survey.nodes[i], device, survey,
                            &survey->commands.items[i]));
    }
    return RK_OK;
}

/* In a graph that is made for the one launch. */
static rk_status survey_now(const rk_device *device, unsigned lanes, cudaStream_t stream)
{
    rk_graph *graph = NULL;
    rk_status status = create(device, &(rk_script){0}, lanes, &graph);
    if (status == RK_OK)
        status = RK_CU(GraphLaunch, graph->executable, stream);
    destroy(graph, false);
    return status;
}

static uint64_t form_of(const rk_script *script)
{
    uint64_t hash = script->commands.count;
    for (size_t i = 0; i < script->commands.count; i++)
        hash = (hash * 0x100000001B3ULL) ^ (uintptr_t)script->commands.items[i].entry;
    return hash;
}

static bool same_form(const rk_script *a, const rk_script *b)
{
    if (a->commands.count != b->commands.count)
        return false;
    for (size_t i = 0; i < a->commands.count; i++) {
        const rk_command *x = &a->commands.items[i];
        const rk_command *y = &b->commands.items[i];
        if (x->kind != y->kind || x->lane != y->lane || x->after != y->after ||
            x->entry != y->entry || x->shape.cooperative != y->shape.cooperative ||
            memcmp(&x->shape.cluster, &y->shape.cluster, sizeof x->shape.cluster) != 0)
            return false;
    }
    return true;
}

/* Takes the script's graph out of the set, if it has one. */
static rk_graph *take(rk_graphs *graphs, uint64_t form, const rk_script *script)
{
    for (rk_graph **link = &graphs->first; *link; link = &(*link)->next) {
        rk_graph *graph = *link;
        if (graph->form == form && same_form(&graph->work.script, script)) {
            *link = graph->next;
            return graph;
        }
    }
    return NULL;
}

/* Keeps the newest that fit the bounds. A graph in flight finishes before it is freed. */
static void trim(rk_graphs *graphs)
{
    size_t count = 0;
    size_t commands = 0;
    rk_graph **link = &graphs->first;
    for (; *link && count < MAX_GRAPHS && commands < MAX_COMMANDS; link = &(*link)->next) {
        count++;
        commands += (*link)->work.script.commands.count;
    }
    rk_graphs rest = {.first = *link};
    *link = NULL;
    rk_graphs_destroy(&rest, false);
}

/* Most graphs keep their shapes, and one survey vouches for all their launches. One that does not
 * is made again with a survey of its own. */
static rk_status launch_whole(rk_graphs *graphs, const rk_device *device, rk_script *script,
                              cudaStream_t stream)
{
    const uint64_t form = form_of(script);
    const unsigned lanes = rk_survey_lanes(script);
    rk_graph *graph = take(graphs, form, script);
    const bool fresh = !graph;
    const bool resettled = graph && resettles(graph, script);
    rk_status status = RK_OK;
    if (fresh || (resettled && !graph->survey.script.commands.count)) {
        destroy(graph, false);
        trim(graphs);
        status = create(device, script, resettled ? lanes : 0, &graph);
    } else {
        status = update(graph, device, script);
        if (status == RK_OK && resettled)
            status = resettle_survey(graph, device);
    }
    if (status == RK_OK && rk_survey_due(&graphs->surveys, device, lanes, fresh))
        status = survey_now(device, lanes, stream);
    if (status != RK_OK) {
        destroy(graph, false);
        return status;
    }
    graph->form = form;
    graph->next = graphs->first;
    graphs->first = graph;
    return RK_CU(GraphLaunch, graph->executable, stream);
}

static size_t find_command(const rk_script *script, rk_command_kind kind)
{
    size_t i = 0;
    while (i < script->commands.count && script->commands.items[i].kind != kind)
        i++;
    return i;
}

/* Only the conditional part becomes a graph, and that is built while the device runs the rest. */
static rk_status launch_piecemeal(rk_graphs *graphs, rk_lanes *lanes, const rk_device *device,
                                  rk_script *script, cudaStream_t stream)
{
    const size_t begin = find_command(script, RK_COMMAND_IF);
    rk_script part = rk_script_part(script, 0, begin);
    RK_TRY(rk_lanes_play(lanes, device, &part, stream));
    if (begin == script->commands.count)
        return RK_OK;

    const size_t end = find_command(script, RK_COMMAND_END_IF) + 1;
    const rk_lane lane = script->commands.items[begin].lane;
    cudaStream_t gate_stream = stream;
    if (lane != RK_LANE_MAIN)
        RK_TRY(rk_lanes_stream(lanes, device, lane, &gate_stream));
    part = rk_script_part(script, begin, end);
    RK_TRY(launch_whole(graphs, device, &part, gate_stream));
    part = rk_script_part(script, end, script->commands.count);
    return rk_lanes_play(lanes, device, &part, stream);
}

/* Notes the form, and tells whether it was noted lately. */
static bool met_before(rk_graphs *graphs, uint64_t form)
{
    for (size_t i = 0; i < RK_FORMS_REMEMBERED; i++) {
        if (graphs->forms[i] == form)
            return true;
    }
    graphs->forms[graphs->next_form++ % RK_FORMS_REMEMBERED] = form;
    return false;
}

rk_status rk_graphs_launch(rk_graphs *graphs, rk_lanes *lanes, const rk_device *device,
                           rk_script *script, cudaStream_t stream)
{
    if (script->commands.count > LONG_SCRIPT && !met_before(graphs, form_of(script)))
        return launch_piecemeal(graphs, lanes, device, script, stream);
    return launch_whole(graphs, device, script, stream);
}

void rk_graphs_destroy(rk_graphs *graphs, bool device_gone)
{
    while (graphs->first) {
        rk_graph *graph = graphs->first;
        graphs->first = graph->next;
        destroy(graph, device_gone);
    }
}
