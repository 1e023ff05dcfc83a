/* From the campaigns' reports to the tables of docs/results.md. Failures throw. */
#ifndef BENCH_COVERAGE_SECTIONS_H
#define BENCH_COVERAGE_SECTIONS_H

#include <string>

namespace coverage
{

/* Prints the full tables of the campaigns that are finished. */
void print_sections(const std::string &directory);

/* Replaces each of the page's tables if all of its campaigns are finished. It refuses campaigns
 * that ran on the emulator, or with fewer trials than the plan's. */
void update_page(const std::string &directory, const std::string &page);

} // namespace coverage

#endif
