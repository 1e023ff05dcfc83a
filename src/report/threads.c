/* The map of a launch's threads, shaded by the SDC rate of each one's group.
 *
 * A launch in two dimensions is drawn as it lies. Any other has a row for each block. The picture
 * has a bounded number of cells, and one that stands for several threads shows the worst of an
 * even sample of them. */
#include "base/text.h"
#include "report/section.h"

#include <stdlib.h>

enum {
    MOST_COLUMNS = 128,
    MOST_ROWS = 64,
    CELL_SAMPLES = 4, /* along each side */
    MOST_SHAPES = 3,  /* of one kernel */
    MOST_GROUPS = 8,  /* in the table */
};

/* From the least to the most alarming. They differ in lightness; the last is hatched. */
static const struct {
    const char *class, *words;
    double from;
} levels[] = {
    {"level0", "under 5%", 0},    {"level1", "5 to 20%", 0.05},   {"level2", "20 to 40%", 0.2},
    {"level3", "40 to 60%", 0.4}, {"level4", "60% or more", 0.6}, {"untried", "no trials", 2},
};

enum {
    LEVELS = RK_COUNT_OF(levels),
    UNTRIED = LEVELS - 1
};

typedef struct run {
    uint64_t end; /* the thread after its last, counting block by block */
    unsigned level;
} run;

typedef struct thread_map {
    uint64_t grid[3], block[3];
    bool planar;
    uint64_t width, height; /* in threads */
    run *runs;
    size_t run_count;
} thread_map;

static const json_t *sdc_rate(const json_t *group)
{
    return json_object_get(json_object_get(group, "rates"), "sdc");
}

static unsigned level_of(const json_t *group)
{
    unsigned level = 0;
    while (level + 1 < UNTRIED &&
           rk_json_number_at(sdc_rate(group), "rate") >= levels[level + 1].from)
        level++;
    return rk_json_number_at(group, "trials") > 0 ? level : UNTRIED;
}

static uint64_t count_in(const json_t *list, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(list, index));
}

static bool read_map(rk_page *page, const json_t *shape, thread_map *map)
{
    for (size_t i = 0; i < 3; i++) {
        map->grid[i] = count_in(json_object_get(shape, "grid"), i);
        map->block[i] = count_in(json_object_get(shape, "block"), i);
    }
    map->planar = map->grid[2] * map->block[2] == 1 && map->grid[1] * map->block[1] > 1;
    map->width = map->block[0] * (map->planar ? map->grid[0] : map->block[1] * map->block[2]);
    map->height = map->grid[1] * (map->planar ? map->block[1] : map->grid[0] * map->grid[2]);

    map->run_count = rk_items_at(shape, "map");
    map->runs = rk_page_allocate(page, map->run_count, sizeof *map->runs);
    if (!map->runs)
        return false;
    uint64_t end = 0;
    RK_EACH_ITEM (pair, shape, "map") {
        end += count_in(pair, 1);
        map->runs[pair_index] = (run){
            end, level_of(json_array_get(json_object_get(shape, "groups"), count_in(pair, 0)))};
    }
    return true;
}

static unsigned level_at(const thread_map *map, uint64_t x, uint64_t y)
{
    uint64_t thread = (y * map->width) + x;
    if (map->planar) {
        const uint64_t block = (y / map->block[1] * map->grid[0]) + (x / map->block[0]);
        thread =
            (((block * map->block[1]) + (y % map->block[1])) * map->block[0]) + (x % map->block[0]);
    }
    size_t low = 0;
    for (size_t high = map->run_count - 1; low < high;) {
        const size_t middle = (low + high) / 2;
        if (map->runs[middle].end > thread)
            high = middle;
        else
            low = middle + 1;
    }
    return map->runs[low].level;
}

/* The nth sample of a cell, when `extent` threads make `cells` cells. They include both edges. */
static uint64_t sample_of(uint64_t extent, size_t cells, size_t cell, unsigned n)
{
    const uint64_t first = extent * cell / cells;
    const uint64_t last = (extent * (cell + 1) / cells) - 1;
    return first + ((last - first) * n / (CELL_SAMPLES - 1));
}

static unsigned level_of_cell(const thread_map *map, size_t columns, size_t rows, size_t column,
                              size_t row)
{
    unsigned worst = UNTRIED;
    for (unsigned n = 0; n < CELL_SAMPLES * CELL_SAMPLES; n++) {
        const unsigned level =
            level_at(map, sample_of(map->width, columns, column, n % CELL_SAMPLES),
                     sample_of(map->height, rows, row, n / CELL_SAMPLES));
        if (worst == UNTRIED || (level > worst && level != UNTRIED))
            worst = level;
    }
    return worst;
}

static void draw_cells(FILE *out, const thread_map *map, size_t columns, size_t rows)
{
    unsigned char cells[MOST_ROWS][MOST_COLUMNS];
    unsigned present = 0;
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            cells[row][column] = (unsigned char)level_of_cell(map, columns, rows, column, row);
            present |= 1U << cells[row][column];
        }
    }
    /* A pattern would be stretched with the cells, so it lies behind them and shows through. */
    if (present & (1U << UNTRIED))
        fputs("<rect class=\"untried\" width=\"100%\" height=\"100%\"/>", out);
    rk_markup(out, "<svg viewBox=\"0 0 %zu %zu\" preserveAspectRatio=\"none\">", columns, rows);
    for (unsigned level = 0; level < UNTRIED; level++) {
        if (!(present & (1U << level)))
            continue;
        rk_markup(out, "<path class=\"%s\" d=\"", levels[level].class);
        for (size_t row = 0; row < rows; row++) {
            for (size_t start = 0, end = 0; start < columns; start = end) {
                while (end < columns && cells[row][end] == cells[row][start])
                    end++;
                if (cells[row][start] == level)
                    rk_markup(out, "M%zu %zuH%zuv1H%zuz", start, row, end, start);
            }
        }
        rk_markup(out, "\"><title>SDC rate %s</title></path>", levels[level].words);
    }
    fputs("</svg>", out);
}

static void write_swatch(FILE *out, unsigned level)
{
    rk_markup(out,
              "<svg class=\"swatch\" width=\"12\" height=\"12\" aria-hidden=\"true\">"
              "<rect class=\"%s\" width=\"12\" height=\"12\"/></svg>",
              levels[level].class);
}

static void draw_map(FILE *out, const thread_map *map)
{
    const size_t columns = map->width < MOST_COLUMNS ? map->width : MOST_COLUMNS;
    const size_t rows = map->height < MOST_ROWS ? map->height : MOST_ROWS;
    const double width = (double)map->width;
    const double height = (double)map->height;
    const rk_chart chart = {
        .out = out,
        .x = {.end = width,
              .step = width,
              .title = map->planar ? "Thread x" : "Thread in its block"},
        .y = {.start = height, .step = -height, .title = map->planar ? "Thread y" : "Block"},
    };
    fputs("<div class=\"map\">", out);
    rk_plot_open(&chart, "The SDC rate of each thread's group; the table gives the groups");
    draw_cells(out, map, columns, rows);
    rk_plot_close(&chart);
    fputs("<div class=\"key\">", out);
    for (unsigned level = 0; level < LEVELS; level++) {
        fputs("<span>", out);
        write_swatch(out, level);
        rk_markup(out, "%s</span>", levels[level].words);
    }
    fputs("</div>", out);
    if (columns < map->width || rows < map->height)
        fputs("<small>A cell stands for several threads, and shows the worst of a sample.</small>",
              out);
    fputs("</div>\n", out);
}

static void write_groups(rk_page *page, const json_t *shape)
{
    static const char *const headings[] = {"Group", "Threads", "Trials", "SDC rate", NULL};
    const size_t count = rk_items_at(shape, "groups");
    rk_ranked *ranked = rk_page_allocate(page, count, sizeof *ranked);
    if (!ranked)
        return;
    RK_EACH_ITEM (group, shape, "groups")
        ranked[group_index] = (rk_ranked){.item = group,
                                          .score = rk_json_number_at(group, "executed") *
                                                   rk_json_number_at(group, "threads")};
    rk_rank(ranked, count);

    fputs("<div>", page->out);
    rk_table_open(page, headings);
    for (size_t i = 0; i < count && i < MOST_GROUPS; i++) {
        const json_t *group = ranked[i].item;
        rk_table_row(page);
        write_swatch(page->out, level_of(group));
        rk_markup(page->out, "%s instructions", rk_whole_at(group, "executed").text);
        rk_table_figure(page, rk_whole_at(group, "threads"));
        rk_table_figure(page, rk_whole_at(group, "trials"));
        if (level_of(group) != UNTRIED)
            rk_table_rate(page, sdc_rate(group));
    }
    rk_table_close(page);
    if (count > MOST_GROUPS)
        rk_markup(page->out, "<small>The file lists %zu more, which do less of the work.</small>",
                  count - MOST_GROUPS);
    fputs("</div>\n", page->out);
    free(ranked);
}

static void write_shape(rk_page *page, const json_t *shape)
{
    thread_map map;
    if (!read_map(page, shape, &map))
        return;
    rk_markup(page->out,
              "<p>A grid of %zu × %zu × %zu blocks, each of %zu × %zu × %zu threads</p>\n"
              "<div class=\"pair\">",
              (size_t)map.grid[0], (size_t)map.grid[1], (size_t)map.grid[2], (size_t)map.block[0],
              (size_t)map.block[1], (size_t)map.block[2]);
    draw_map(page->out, &map);
    write_groups(page, shape);
    fputs("</div>\n", page->out);
    free(map.runs);
}

void rk_write_threads(rk_page *page, const rk_input *input)
{
    RK_EACH_ITEM (kernel, input->root, "kernels") {
        const size_t count = rk_items_at(kernel, "threads");
        if (count > 0)
            rk_markup(page->out, "<h3><code>%s</code></h3>\n", rk_json_text_at(kernel, "name"));
        for (size_t i = 0; i < count && i < MOST_SHAPES; i++)
            write_shape(page, json_array_get(json_object_get(kernel, "threads"), i));
        if (count > MOST_SHAPES)
            rk_markup(page->out, "<p class=\"note\">The file has %zu more maps.</p>\n",
                      count - MOST_SHAPES);
    }
}
