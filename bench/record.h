/* A run's record: the JSON that is stored, resumed and turned into tables. docs/performance.md
 * describes its fields. Failures throw. */
#ifndef BENCH_RECORD_H
#define BENCH_RECORD_H

#include "bench/document.h"

namespace bench
{

template <class... Target> void unpack(json_t *packed, const char *format, Target... targets)
{
    json_error_t error;
    if (json_unpack_ex(packed, &error, 0, format, targets...) != 0)
        app::fail("not a benchmark's record: %s", error.text);
}

/* The current device is the CPU emulator. */
bool on_emulator();

/* A record of the current device, with no parts yet. */
json new_record(bool standard);

json load_record(const std::string &path);

/* Markdown, aligned so that it also reads in a terminal. */
std::string tables(json_t *record);

/* An SVG file of each application's cost; empty if the record has no application. */
std::string cost_chart(json_t *record);

/* Replace what stands between the two markers in the page with the record's tables, and cost.svg
 * beside it with the chart. Refuses a run on the emulator or at the small sizes. */
void update_page(json_t *record, const std::string &path);

} // namespace bench

#endif
