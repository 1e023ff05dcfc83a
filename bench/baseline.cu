/* The thesis's way. It departs from the thesis only to be right, or to be quicker: the vote covers
 * every element and waits for every replica, and the streams and the flag are made just once. */
#include "bench/baseline.h"

#include "apps/kernel.h"
#include "apps/program.h"

#include <array>

using app::must;

namespace bench
{

/* In both kernels a thread owns one element. */
__global__ void baseline_vote(int count, float *first, const float *second, const float *third)
{
    const int i = app::here().x;
    if (i < count && second[i] == third[i])
        first[i] = third[i];
}

__global__ void baseline_compare(int count, const float *first, const float *second, float *differ)
{
    const int i = app::here().x;
    if (i < count && first[i] != second[i])
        *differ = 1;
}

namespace
{

struct stream_destroy {
    void operator()(cudaStream_t stream) const
    {
        cudaStreamDestroy(stream);
    }
};

/* One replica's arrays. The copies lie in one allocation, as the rk_ske helpers expect. */
struct replica {
    app::addresses at;
    app::device_floats copies;
};

class thesis_scheme
{
  public:
    int reruns = 0;

    thesis_scheme(const app::instance &loaded, rk_scheme scheme)
        : loaded(loaded), layout(app::ske_layout(scheme)), large(scheme < RK_SMKE),
          differ(app::allocate(sizeof(float)))
    {
        if (scheme != RK_LMKES && scheme != RK_SMKES)
            return;
        /* Blocking streams: work on the default stream waits for them, and they for it. */
        for (auto &owner : streams) {
            cudaStream_t stream = nullptr;
            must(cudaStreamCreate(&stream), "creating a stream");
            owner.reset(stream);
        }
    }

    void enqueue()
    {
        for (const auto &launch : loaded.work.launches) {
            if (large)
                run_three_and_vote(*launch);
            else
                run_two_and_compare(*launch);
        }
        must(cudaGetLastError(), "launching");
    }

  private:
    const app::instance &loaded;
    const unsigned layout;
    const bool large;
    const app::device_floats differ;
    std::array<std::unique_ptr<CUstream_st, stream_destroy>, 3> streams;

    int count(app::array which) const
    {
        return static_cast<int>(loaded.bytes(which) / sizeof(float));
    }

    std::vector<replica> replicate(const app::step &launch, size_t replicas) const
    {
        size_t total = 0;
        for (const app::array which : launch.writes)
            total += loaded.bytes(which);

        std::vector<replica> all(replicas);
        all[0].at = loaded.at;
        for (size_t i = 1; i < replicas; i++) {
            all[i] = {loaded.at, app::allocate(total)};
            float *next = all[i].copies.get();
            for (const app::array which : launch.writes) {
                must(cudaMemcpy(next, loaded.at[which.index], loaded.bytes(which),
                                cudaMemcpyDeviceToDevice),
                     "filling a copy");
                all[i].at[which.index] = next;
                next += count(which);
            }
        }
        return all;
    }

    /* Fills in the helpers' fields as the library would. */
    void run_in_one_launch(const app::step &launch, const std::vector<replica> &all) const
    {
        const auto address = [](const float *pointer) {
            return reinterpret_cast<uint64_t>(pointer);
        };
        dim3 grid = launch.grid;
        dim3 block = launch.block;
        dim3 &wide = layout == RK_SKE_THREADS_X || layout == RK_SKE_THREADS_Y ? block : grid;
        unsigned &extent =
            layout == RK_SKE_THREADS_X || layout == RK_SKE_BLOCKS_X ? wide.x : wide.y;

        rk_ske ske = RK_SKE;
        ske.layout_ = layout;
        ske.extent_ = extent;
        ske.stride_ = address(all.back().copies.get()) - address(all[1].copies.get());
        for (const app::array which : launch.writes) {
            const uint64_t begin = address(loaded.at[which.index]);
            ske.buffers_[ske.count_++] = {begin, loaded.bytes(which),
                                          address(all[1].at[which.index]) - begin};
        }
        extent *= all.size();
        launch.launch_ske(loaded.at, ske, grid, block);
    }

    void run(const app::step &launch, const std::vector<replica> &all) const
    {
        if (layout != RK_SKE_PLAIN) {
            run_in_one_launch(launch, all);
            return;
        }
        for (size_t i = 0; i < all.size(); i++)
            launch.launch(all[i].at, streams.at(i).get());
    }

    void run_three_and_vote(const app::step &launch) const
    {
        const std::vector<replica> all = replicate(launch, 3);
        run(launch, all);
        for (const app::array which : launch.writes) {
            const app::launch_shape threads = app::per_item(count(which));
            const size_t n = which.index;
            baseline_vote<<<threads.grid, threads.block>>>(count(which), all[0].at[n], all[1].at[n],
                                                           all[2].at[n]);
        }
        must(cudaStreamSynchronize(nullptr), "voting"); /* before the copies are freed */
    }

    bool replicas_differ(const app::step &launch, const std::vector<replica> &all) const
    {
        must(cudaMemsetAsync(differ.get(), 0, sizeof(float)), "clearing the flag");
        for (const app::array which : launch.writes) {
            const app::launch_shape threads = app::per_item(count(which));
            const size_t n = which.index;
            baseline_compare<<<threads.grid, threads.block>>>(count(which), all[0].at[n],
                                                              all[1].at[n], differ.get());
        }
        float flag = 0;
        must(cudaMemcpy(&flag, differ.get(), sizeof flag, cudaMemcpyDeviceToHost), "comparing");
        return flag != 0;
    }

    void run_two_and_compare(const app::step &launch)
    {
        std::map<size_t, std::unique_ptr<float[]>> checkpoint;
        for (const app::array which : launch.writes) {
            auto &saved = checkpoint[which.index];
            saved.reset(new float[count(which)]); /* not zeroed first */
            must(cudaMemcpy(saved.get(), loaded.at[which.index], loaded.bytes(which),
                            cudaMemcpyDeviceToHost),
                 "saving a checkpoint");
        }
        const std::vector<replica> all = replicate(launch, 2);
        run(launch, all);
        if (!replicas_differ(launch, all))
            return;

        reruns++;
        for (const auto &[index, saved] : checkpoint)
            must(cudaMemcpy(loaded.at[index], saved.get(), loaded.bytes({index}),
                            cudaMemcpyHostToDevice),
                 "restoring a checkpoint");
        launch.launch(loaded.at, nullptr);
    }
};

} // namespace

bool has_baseline(rk_scheme scheme)
{
    return scheme >= RK_LMKE && scheme <= RK_SYBSKE;
}

contender baseline(const app::instance &loaded, rk_scheme scheme)
{
    const auto way = std::make_shared<thesis_scheme>(loaded, scheme);
    const auto finish = [way](int) {
        must(cudaDeviceSynchronize(), "waiting");
        if (way->reruns)
            app::fail("the baseline's replicas disagreed in %d launches", way->reruns);
    };
    return {[way] { way->enqueue(); }, finish};
}

} // namespace bench
