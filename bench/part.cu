/* Recording figures, and judging them against their targets. */
#include "bench/part.h"

#include "apps/program.h"

#include <cinttypes>

namespace bench
{

void part::add(const figure &measured, bound kind, double target) const
{
    const json entry = pack("{ss ss sf sf sf ss}", "name", measured.name.c_str(), "unit",
                            measured.unit, "value", measured.value, "low", measured.low, "high",
                            measured.high, "note", measured.note.c_str());
    if (kind != bound::none) {
        const bool most = kind == bound::at_most;
        const bool met = most ? measured.value <= target : measured.value >= target;
        const json verdict = pack("{ss sf so}", "bound", most ? "at most" : "at least", "target",
                                  target, "met", judged ? json_boolean(met) : json_null());
        json_object_update(entry.get(), verdict.get());
    }
    json_array_append(json_object_get(record.get(), "figures"), entry.get());
}

figure ratio(std::string name, const timing &slow, const timing &plain)
{
    return {std::move(name),
            "× plain",
            slow.median / plain.median,
            slow.low / plain.median,
            slow.high / plain.median,
            app::text("plain %.1f µs", plain.median)};
}

app::results verified_plain_run(app::instance &loaded)
{
    app::results got = loaded.run_plain();
    app::reference(loaded.program, loaded.size, loaded.work).check(got);
    return got;
}

std::string fallback_note(const rk_counts &total)
{
    return total.fallbacks ? app::text("; %" PRIu64 " fallbacks", total.fallbacks) : "";
}

} // namespace bench
