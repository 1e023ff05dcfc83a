/* Lists the campaigns. Each takes all its applications in one process, since starting one costs as
 * much as thousands of trials. */
#include "bench/coverage/plan.h"

#include "apps/instance.h"
#include "apps/program.h"

extern "C" {
#include "ptx/passes/inject/models.h"
}

#include <algorithm>
#include <cstring>

namespace coverage
{
namespace
{

/* The nine have 21 kernels, so this makes 10,500 trials a scheme. */
constexpr uint64_t trials_of_a_scheme = 500;
constexpr uint64_t trials_of_a_model = 480;
constexpr uint64_t trials_of_a_control = 48;
constexpr uint64_t trials_of_a_method = 300;
constexpr uint64_t trials_of_few_kernels = 1500;
constexpr uint64_t trials_of_a_group = 400;

words the_nine()
{
    words names;
    for (const app::application *program : app::applications())
        names.emplace_back(program->name);
    return names;
}

/* Names it, and adds it unless it is there. */
std::string add(plan &all, campaign one)
{
    one.name = one.part + "-" + (one.profiles ? "profile" : one.scheme);
    if (one.part != "transient" && one.part != "permanent" && one.part != "partial")
        one.name += "-" + (one.group == "all" ? one.model : one.group);
    std::replace(one.name.begin(), one.name.end(), ':', '-');
    if (std::none_of(all.campaigns.begin(), all.campaigns.end(),
                     [&](const campaign &other) { return other.name == one.name; }))
        all.campaigns.push_back(one);
    return one.name;
}

void compare(plan &all, const campaign &guarded, uint64_t plain_trials = 0)
{
    campaign plain = guarded;
    plain.trials = plain_trials ? plain_trials : guarded.trials;
    plain.scheme = "none";
    plain.profile_from.clear();
    const std::string plain_name = add(all, plain);
    all.comparisons.push_back({guarded.part, plain_name, add(all, guarded)});
}

campaign make(const char *part, const char *scheme, const char *model, const char *group,
              const words &applications, uint64_t trials)
{
    /* The larger size gives a row more than two warps, which the last two methods work across. */
    const bool by_warps = strcmp(part, "partial") == 0 || strcmp(part, "signature") == 0;
    const uint64_t size = by_warps ? 96 : 48;
    return {part, "", scheme, model, group, applications, size, trials, false, ""};
}

void add_partial(plan &all)
{
    const words applications = {"gaussian", "pathfinder", "2dconv"};
    campaign profile = make("partial", "none", "bit", "all", applications, trials_of_a_group);
    profile.profiles = true;
    const std::string profile_name = add(all, profile);
    for (const char *scheme : {"partial-detect", "partial-correct"}) {
        campaign guarded =
            make("partial", scheme, "bit", "all", applications, trials_of_few_kernels);
        guarded.profile_from = profile_name;
        compare(all, guarded);
    }
}

campaign make_for(const rk_fault_model &model, const words &applications)
{
    campaign one = make("models", "auto", model.name, "all", applications, trials_of_a_model);
    one.thins = true;
    return one;
}

/* Much of these campaigns' time goes to compiling. Jumps take by far the longest, and start first.
 * Several other models have the same instrumented code. Each begins with another application, so
 * that they find each other's in the driver's cache. */
void add_models(plan &all)
{
    words applications = the_nine();
    for (const rk_inject_model model : {RK_INJECT_JUMP, RK_INJECT_BLOCK_JUMP})
        add(all, make_for(rk_fault_models[model], applications));
    for (const rk_fault_model &model : rk_fault_models) {
        compare(all, make_for(model, applications), trials_of_a_control);
        std::rotate(applications.begin(), applications.begin() + 4, applications.end());
    }
}

plan make_plan()
{
    plan all;
    const words nine = the_nine();
    for (const rk_scheme scheme : app::schemes())
        add(all, make("transient", rk_scheme_name(scheme), "bit", "all", nine, trials_of_a_scheme));
    for (const rk_scheme scheme : app::schemes())
        add(all, make("permanent", rk_scheme_name(scheme), "permanent-sm", "all", nine,
                      trials_of_a_scheme));
    add_models(all);
    for (const char *group : {"fp64", "all"}) {
        for (const char *scheme : {"detect", "reduced"})
            compare(all, make("reduced", scheme, "bit", group, {"hotspot", "nmf", "cg"},
                              trials_of_a_scheme));
    }
    for (const char *group : {"integer", "fp32"})
        compare(all,
                make("checks", "instruction:arithmetic", "bit", group, nine, trials_of_a_method));
    compare(all, make("checks", "register", "register", "all", nine, trials_of_a_method));
    compare(all, make("checks", "control-flow", "block-jump", "all", nine, trials_of_a_method));
    add_partial(all);
    for (const char *model : {"skip", "jump"})
        compare(all, make("signature", "signature", model, "all", {"gemm", "matmul", "2dconv"},
                          trials_of_few_kernels));
    return all;
}

} // namespace

const plan &the_plan()
{
    static const plan all = make_plan();
    return all;
}

std::string application_of(const std::string &kernel)
{
    static const std::pair<const char *, const char *> odd_ones[] = {{"conv2d", "2dconv"},
                                                                     {"conv3d", "3dconv"},
                                                                     {"mm3", "3mm"},
                                                                     {"fdtd", "fdtd2d"},
                                                                     {"copy", "nmf"}};
    /* Kernels are called app::APPLICATION_SOMETHING. */
    const size_t space = kernel.find("app::");
    if (space == std::string::npos)
        app::fail("the kernel %s belongs to no application", kernel.c_str());
    const size_t begin = space + std::string("app::").size();
    std::string prefix = kernel.substr(begin, kernel.find('_', begin) - begin);
    for (const auto &[known, application] : odd_ones) {
        if (prefix == known)
            return application;
    }
    return prefix;
}

} // namespace coverage
