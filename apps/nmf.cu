/* NMF: factors a non-negative matrix v into w (rows x depth) and h (depth x cols), by Lee and
 * Seung's multiplicative updates. In every kernel a thread owns one element of what it writes. */
#include "apps/doubles.h"

namespace app
{

constexpr int nmf_rounds = 3;

template <class T> __global__ void nmf_product(shape size, const T *w, const T *h, T *wh)
{
    const point at = here();
    if (at.y >= size.rows || at.x >= size.cols)
        return;
    T sum = 0;
    for (int k = 0; k < size.depth; k++)
        sum += w[(at.y * size.depth) + k] * h[(k * size.cols) + at.x];
    wh[(at.y * size.cols) + at.x] = sum;
}

/* The ratio of two sums of `count` products: other . v over other . wh. */
template <class T>
__device__ T gain(int count, const T *other, int other_stride, const T *v, const T *wh, int stride)
{
    T wanted = 0;
    T reached = 0;
    for (int i = 0; i < count; i++) {
        wanted += other[i * other_stride] * v[i * stride];
        reached += other[i * other_stride] * wh[i * stride];
    }
    return wanted / reached;
}

template <class T>
__global__ void nmf_update_h(shape size, const T *v, const T *wh, const T *w, T *h)
{
    const point at = here();
    if (at.y < size.depth && at.x < size.cols)
        h[(at.y * size.cols) + at.x] *=
            gain(size.rows, w + at.y, size.depth, v + at.x, wh + at.x, size.cols);
}

template <class T>
__global__ void nmf_update_w(shape size, const T *v, const T *wh, const T *h, T *w)
{
    const point at = here();
    const int row = at.y * size.cols;
    if (at.y < size.rows && at.x < size.depth)
        w[(at.y * size.depth) + at.x] *=
            gain(size.cols, h + (at.x * size.cols), 1, v + row, wh + row, 1);
}

static void describe(shape size, double_instance &work)
{
    const auto start = [&](const char *guess, const char *name, int count) {
        const double *from = work.add_input(guess, count, 0.1, 1);
        double *factor = work.add_result(name, count);
        work.add_launch(copy_array<double>, copy_array<float>, per_item(count), RK_WRITE_ONLY,
                        count, from, factor);
        return factor;
    };
    const double *v = work.add_input("v", size.area(), 0, work.draw(1, 100));
    double *w = start("first w", "w", size.rows * size.depth);
    double *h = start("first h", "h", size.depth * size.cols);
    double *wh = work.add_scratch(size.area());
    const auto multiply = [&] {
        work.add_launch(nmf_product<double>, nmf_product<float>, per_element(size.rows, size.cols),
                        RK_WRITE_ONLY, size, w, h, wh);
    };
    for (int round = 0; round < nmf_rounds; round++) {
        multiply();
        work.add_launch(nmf_update_h<double>, nmf_update_h<float>,
                        per_element(size.depth, size.cols), RK_INOUT, size, v, wh, w, h);
        multiply();
        work.add_launch(nmf_update_w<double>, nmf_update_w<float>,
                        per_element(size.rows, size.depth), RK_INOUT, size, v, wh, h, w);
    }
}

/* h *= (w' v) / (w' w h). Transposed, the same updates w. */
static void update(shape size, const std::vector<double> &v, const std::vector<double> &w,
                   std::vector<double> &h)
{
    const shape turned = {size.depth, size.cols, size.rows};
    const std::vector<double> across = transpose(size.rows, size.depth, w);
    const std::vector<double> wanted = product(turned, across, v);
    const std::vector<double> reached = product(turned, across, product(size, w, h));
    for (size_t i = 0; i < h.size(); i++)
        h[i] *= wanted[i] / reached[i];
}

static void on_cpu(shape size, doubles &arrays)
{
    const std::vector<double> &v = arrays.at("v");
    std::vector<double> &w = arrays["w"] = arrays.at("first w");
    std::vector<double> &h = arrays["h"] = arrays.at("first h");
    for (int round = 0; round < nmf_rounds; round++) {
        update(size, v, w, h);
        std::vector<double> turned = transpose(size.rows, size.depth, w);
        update({size.cols, size.rows, size.depth}, transpose(size.rows, size.cols, v),
               transpose(size.depth, size.cols, h), turned);
        w = transpose(size.depth, size.rows, turned);
    }
}

const double_application nmf = {"nmf", {19, 37, 5}, {1024, 1024, 32}, describe, on_cpu};

} // namespace app
