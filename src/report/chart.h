/* Charts as SVG: axes, bars, intervals, curves and points.
 *
 * A chart is an <svg> element that is just the area of its data. Positions in it are percentages,
 * and the labels of its axes hang outside, so it takes any size while its text keeps one. Whoever
 * places it leaves the margins below, and includes rk_chart_style. */
#ifndef RK_REPORT_CHART_H
#define RK_REPORT_CHART_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In pixels. */
#define RK_CHART_LEFT_MARGIN 48
#define RK_CHART_TOP_MARGIN 28
#define RK_CHART_BOTTOM_MARGIN 44

/* CSS for a light and a dark ground. It defines --ground, --ink, --faint, --rule and --accent. */
extern const char rk_chart_style[];

typedef struct rk_axis {
    double start, end; /* at the left and right, or at the bottom and top */
    double step;       /* from each tick to the next; 0 for none */
    const char *unit;  /* follows each tick's number */
    const char *title;
    bool powers; /* a value stands for that power of two */
} rk_axis;

/* The axis with a few round steps that holds both values. */
rk_axis rk_axis_around(double least, double most, const char *unit, const char *title);

typedef struct rk_chart {
    FILE *out;
    rk_axis x, y;
} rk_chart;

typedef struct rk_point {
    double x, y;
} rk_point;

/* Marks differ in more than colour. */
typedef enum rk_mark {
    RK_MARK_SOLID,
    RK_MARK_HOLLOW,
} rk_mark;

typedef enum rk_side {
    RK_SIDE_LEFT,
    RK_SIDE_RIGHT,
} rk_side;

/* Opens the element and draws the axes. `summary` is for those who cannot see it. */
void rk_chart_open(const rk_chart *chart, const char *summary);
void rk_chart_close(const rk_chart *chart);

/* Values beyond an axis are drawn at its end. */
void rk_chart_bar(const rk_chart *chart, rk_point corner, rk_point opposite, rk_mark mark);
void rk_chart_interval(const rk_chart *chart, rk_point low, rk_point high);
void rk_chart_limit(const rk_chart *chart, rk_point from, rk_point to); /* a dashed line */
void rk_chart_point(const rk_chart *chart, rk_point at, rk_mark mark);
void rk_chart_label(const rk_chart *chart, rk_point at, rk_side side, const char *text);

/* Steps: each point's y holds up to the next point's x, and the last one's to the axis's end. */
void rk_chart_steps(const rk_chart *chart, const rk_point *points, size_t count);

#ifdef __cplusplus
}
#endif

#endif
