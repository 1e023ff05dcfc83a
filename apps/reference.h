/* Checking single-precision results against an application's double-precision twin on the CPU. */
#ifndef APPS_REFERENCE_H
#define APPS_REFERENCE_H

#include "apps/workload.h"

#include <functional>

namespace app
{

/* The contents of the arrays that were written, by name. */
using results = std::map<std::string, std::vector<float>>;

/* Call body(i) for each i in [begin, end), on all cores if that pays. `cost` is the rough number
 * of operations in one call. */
void parallel_for(int begin, int end, size_t cost, const std::function<void(int)> &body);

/* The rows x cols product of a (rows x depth) and b (depth x cols). */
std::vector<double> product(shape size, const std::vector<double> &a, const std::vector<double> &b);

std::vector<double> transpose(int rows, int cols, const std::vector<double> &matrix);

/* What a whole run should leave.
 *
 * A result at the end of a chain of n roundings may be off by n * FLT_EPSILON times the size of the
 * values that were rounded. That size is taken as the result's own plus the root mean square of its
 * array, because a sum can cancel to nearly nothing. */
class reference
{
  public:
    reference(const application &program, shape size, const workload &work);

    /* Returns the largest error as a share of its tolerance. Throws if any element is outside its
     * tolerance, as a NaN always is. */
    double check(const results &got) const;

  private:
    doubles expected;
    int roundings;
};

} // namespace app

#endif
