/* Draws the parts of a chart. */
#include "report/chart.h"

#include "report/markup.h"

#include <math.h>

enum {
    MOST_STEPS = 5
};

const char rk_chart_style[] =
    ":root{--ground:#fff;--ink:#1b1f24;--faint:#57606a;--rule:#d8dde3;--accent:#2b6cb8}\n"
    "@media (prefers-color-scheme:dark){:root{--ground:#12161c;--ink:#e6eaef;--faint:#a2acb8;"
    "--rule:#333b46;--accent:#5b9be0}}\n"
    "svg{overflow:visible}\n"
    "text{font:12px system-ui,sans-serif;fill:var(--ink)}\n"
    "text.axis{fill:var(--faint)}\n"
    "text.label{stroke:var(--ground);stroke-width:4px;stroke-linejoin:round;paint-order:stroke}\n"
    ".grid{stroke:var(--rule)}\n"
    ".solid{fill:var(--accent)}\n"
    ".hollow{fill:var(--ground);stroke:var(--accent);stroke-width:1.5px}\n"
    "circle.solid{fill:var(--ink)}\n"
    "circle.hollow{stroke:var(--ink)}\n"
    ".interval{stroke:var(--ink);stroke-width:1.5px}\n"
    ".limit{stroke:var(--ink);stroke-dasharray:4 3}\n"
    ".curve{fill:none;stroke:var(--accent);stroke-width:2px;vector-effect:non-scaling-stroke}\n"
    ".area{fill:var(--accent);opacity:.13}\n";

rk_axis rk_axis_around(double least, double most, const char *unit, const char *title)
{
    static const double round_steps[] = {1, 2, 2.5, 5, 10};
    /* Ticks must differ in the digits that are printed. */
    most = fmax(most, least + (fmax(fabs(least), 1) / 100));
    const double rough = (most - least) / MOST_STEPS;
    const double decade = pow(10, floor(log10(rough)));
    size_t choice = 0;
    while (round_steps[choice] < 10 && round_steps[choice] * decade < rough)
        choice++;
    const double step = round_steps[choice] * decade;
    /* A value that lies on a tick needs no further one, however the division rounds. */
    return (rk_axis){.start = floor((least / step) + 1e-9) * step,
                     .end = ceil((most / step) - 1e-9) * step,
                     .step = step,
                     .unit = unit,
                     .title = title};
}

static double percent_along(const rk_axis *axis, double value)
{
    return 100 * fmin(1, fmax(0, (value - axis->start) / (axis->end - axis->start)));
}

/* In percent of the chart, from its top left corner. */
static rk_point place_of(const rk_chart *chart, rk_point at)
{
    return (rk_point){percent_along(&chart->x, at.x), 100 - percent_along(&chart->y, at.y)};
}

static void draw_line(const rk_chart *chart, const char *kind, rk_point from, rk_point to)
{
    from = place_of(chart, from);
    to = place_of(chart, to);
    rk_markup(chart->out,
              "<line class=\"%s\" x1=\"%.2f%%\" y1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%.2f%%\"/>", kind,
              from.x, from.y, to.x, to.y);
}

static void draw_axis(const rk_chart *chart, const rk_axis *axis)
{
    const bool across = axis == &chart->x;
    const long steps = axis->step != 0 ? lround((axis->end - axis->start) / axis->step) : -1;
    for (long i = 0; i <= steps; i++) {
        const double value = axis->start + ((double)i * axis->step);
        char number[32];
        snprintf(number, sizeof number, "%.10g", axis->powers ? exp2(value) : value);
        const rk_point foot =
            across ? (rk_point){value, chart->y.start} : (rk_point){chart->x.start, value};
        draw_line(chart, "grid", foot,
                  across ? (rk_point){value, chart->y.end} : (rk_point){chart->x.end, value});
        rk_markup(chart->out,
                  "<text class=\"axis\" x=\"%.2f%%\" y=\"%.2f%%\" dx=\"%s\" dy=\"%s\" "
                  "text-anchor=\"%s\">%s%s</text>",
                  place_of(chart, foot).x, place_of(chart, foot).y, across ? "0" : "-6",
                  across ? "18" : "4", across ? "middle" : "end", number,
                  axis->unit ? axis->unit : "");
    }
    if (axis->title && across)
        rk_markup(chart->out,
                  "<text class=\"axis\" x=\"50%%\" y=\"100%%\" dy=\"%g\" text-anchor=\"middle\">"
                  "%s</text>",
                  RK_CHART_BOTTOM_MARGIN - 8.0, axis->title);
    else if (axis->title)
        rk_markup(chart->out, "<text class=\"axis\" x=\"%g\" y=\"%g\">%s</text>",
                  4.0 - RK_CHART_LEFT_MARGIN, 14.0 - RK_CHART_TOP_MARGIN, axis->title);
}

void rk_chart_open(const rk_chart *chart, const char *summary)
{
    rk_markup(chart->out, "<svg width=\"100%%\" height=\"100%%\" role=\"img\" aria-label=\"%s\">",
              summary);
    draw_axis(chart, &chart->x);
    draw_axis(chart, &chart->y);
}

void rk_chart_close(const rk_chart *chart)
{
    fputs("</svg>", chart->out);
}

static const char *class_of(rk_mark mark)
{
    return mark == RK_MARK_SOLID ? "solid" : "hollow";
}

void rk_chart_bar(const rk_chart *chart, rk_point corner, rk_point opposite, rk_mark mark)
{
    const rk_point a = place_of(chart, corner);
    const rk_point b = place_of(chart, opposite);
    rk_markup(chart->out,
              "<rect class=\"%s\" x=\"%.2f%%\" y=\"%.2f%%\" width=\"%.2f%%\" height=\"%.2f%%\"/>",
              class_of(mark), fmin(a.x, b.x), fmin(a.y, b.y), fabs(a.x - b.x), fabs(a.y - b.y));
}

/* Opens a viewport whose origin is the point, for drawing there in pixels. */
static void move_to(const rk_chart *chart, rk_point at)
{
    at = place_of(chart, at);
    rk_markup(chart->out, "<svg x=\"%.2f%%\" y=\"%.2f%%\">", at.x, at.y);
}

void rk_chart_interval(const rk_chart *chart, rk_point low, rk_point high)
{
    const rk_point ends[] = {low, high};
    draw_line(chart, "interval", low, high);
    for (size_t i = 0; i < 2; i++) {
        move_to(chart, ends[i]);
        rk_markup(chart->out, "<path class=\"interval\" d=\"%s\"/></svg>",
                  low.y == high.y ? "M0-4v8" : "M-5 0h10");
    }
}

void rk_chart_limit(const rk_chart *chart, rk_point from, rk_point to)
{
    draw_line(chart, "limit", from, to);
}

void rk_chart_point(const rk_chart *chart, rk_point at, rk_mark mark)
{
    /* A solid point on a hollow one leaves both in sight. */
    move_to(chart, at);
    rk_markup(chart->out, "<circle class=\"%s\" r=\"%s\"/></svg>", class_of(mark),
              mark == RK_MARK_SOLID ? "4" : "7");
}

void rk_chart_label(const rk_chart *chart, rk_point at, rk_side side, const char *text)
{
    at = place_of(chart, at);
    rk_markup(chart->out,
              "<text class=\"label\" x=\"%.2f%%\" y=\"%.2f%%\" dx=\"%s\" dy=\"4\" "
              "text-anchor=\"%s\">%s</text>",
              at.x, at.y, side == RK_SIDE_LEFT ? "-8" : "8", side == RK_SIDE_LEFT ? "end" : "start",
              text);
}

static void trace_steps(const rk_chart *chart, const rk_point *points, size_t count)
{
    rk_markup(chart->out, "M%.2f %.2f", place_of(chart, points[0]).x, place_of(chart, points[0]).y);
    for (size_t i = 1; i < count; i++)
        rk_markup(chart->out, "H%.2fV%.2f", place_of(chart, points[i]).x,
                  place_of(chart, points[i]).y);
    fputs("H100", chart->out);
}

void rk_chart_steps(const rk_chart *chart, const rk_point *points, size_t count)
{
    if (count == 0)
        return;
    /* A path takes no percentages, so it is drawn in a square of 100 that is stretched. */
    fputs("<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"><path class=\"area\" d=\"",
          chart->out);
    trace_steps(chart, points, count);
    rk_markup(chart->out, "V100H%.2fZ\"/><path class=\"curve\" d=\"", place_of(chart, points[0]).x);
    trace_steps(chart, points, count);
    fputs("\"/></svg>", chart->out);
}
