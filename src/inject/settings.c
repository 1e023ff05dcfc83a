/* Finds every mistake that can be found before the program starts. */
#include "inject/settings.h"

#include "base/text.h"
#include "inject/fields.h"
#include "inject/names.h"
#include "profile/profile.h"
#include "ptx/passes/inject/inject.h"
#include "settings/policy_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const rk_sampling_names[] = {[RK_SAMPLE_PROGRAM] = "program",
                                         [RK_SAMPLE_KERNELS] = "kernels",
                                         [RK_SAMPLE_THREADS] = "threads"};

static rk_status settle_fault(const rk_campaign_options *options, rk_job *job)
{
    rk_inject_model model = RK_INJECT_BIT;
    rk_inject_group group = RK_INJECT_ALL;
    if (options->model)
        RK_TRY(rk_inject_model_find(rk_text_of(options->model), &model));
    if (options->group)
        RK_TRY(rk_inject_group_find(rk_text_of(options->group), &group));
    job->model = model;
    job->group = group;
    if (job->group != RK_INJECT_ALL && !rk_inject_has_groups(model))
        return rk_fail(RK_ERR_INVALID, "the model %s takes no group but all",
                       rk_inject_model_name(model));
    if (options->sampling == RK_SAMPLE_THREADS && rk_inject_is_permanent(model))
        return rk_fail(RK_ERR_INVALID, "the model %s strikes no one thread, so cannot profile them",
                       rk_inject_model_name(model));
    return RK_OK;
}

static rk_status check_numbers(const rk_campaign_options *options)
{
    if (options->seed > INT64_MAX)
        return rk_fail(RK_ERR_INVALID, "a seed is at most %" PRId64, INT64_MAX);
    if (!(options->margin >= 0 && options->margin < 0.5))
        return rk_fail(RK_ERR_INVALID, "a margin is less than a half; write 1%% as 0.01 or 1%%");
    if (!(options->threshold >= 0 && options->threshold < 1))
        return rk_fail(RK_ERR_INVALID, "a threshold is less than 1; write 5%% as 0.05 or 5%%");
    if (options->margin > 0 && options->threshold > 0)
        return rk_fail(RK_ERR_INVALID, "a campaign stops at a margin or at a threshold, not both");
    if (options->thin && options->sampling == RK_SAMPLE_THREADS)
        return rk_fail(RK_ERR_INVALID, "threads are counted in every launch, so take no --thin");
    if (options->shard && options->shard >= options->shards)
        return rk_fail(RK_ERR_INVALID, "there is no shard %u/%u: they are counted from 0",
                       options->shard, options->shards);
    if (options->thread_profile && options->shards > 1)
        return rk_fail(RK_ERR_INVALID, "one shard cannot write a thread profile; the merge can");
    return RK_OK;
}

static rk_status hash_file(const char *path, uint64_t *hash)
{
    unsigned char bytes[1 << 14];
    FILE *file = fopen(path, "rbe");
    *hash = RK_HASH_START;
    while (file && !feof(file) && !ferror(file))
        *hash = rk_hash_bytes(*hash, bytes, fread(bytes, 1, sizeof bytes, file));
    const rk_status status = file && !ferror(file) ? RK_OK
                                                   : rk_fail(RK_ERR_INVALID, "cannot read %s: %s",
                                                             path, strerror(errno));
    if (file)
        (void)fclose(file);
    return status;
}

/* If not, errno says why. */
static bool can_run(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return false;
    errno = S_ISDIR(about.st_mode) ? EISDIR : EACCES;
    return S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

/* Looks where execvp() will. */
static rk_status find_program(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return can_run(name) ? RK_OK
                             : rk_fail(RK_ERR_INVALID, "cannot run %s: %s", name, strerror(errno));
    }
    const char *places = getenv("PATH");
    for (const char *at = places ? places : "/bin:/usr/bin"; at;) {
        const char *colon = strchr(at, ':');
        const int length = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (can_run(path))
            return RK_OK;
        at = colon ? colon + 1 : NULL;
    }
    if (can_run(name))
        return rk_fail(RK_ERR_INVALID, "cannot run %s: it is not on PATH; did you mean ./%s?", name,
                       name);
    return rk_fail(RK_ERR_INVALID, "cannot run %s: it is not on PATH", name);
}

/* Every run reads the policy anew, and must check the same launches. */
static rk_status check_policy(const char *path)
{
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode))
        return rk_fail(RK_ERR_INVALID, "%s is not a regular file, and every run must read it",
                       path);
    rk_policy *policy = NULL;
    RK_TRY(rk_policy_read(path, &policy));
    rk_status status = RK_OK;
    for (size_t i = 0; i < policy->count && status == RK_OK; i++) {
        const rk_rule *rule = &policy->rules[i];
        if (rule->choice.has_sample && rule->choice.sample.budget > 0)
            status = rk_fail(RK_ERR_INVALID, "%s:%u " RK_SAMPLES_BY_TIME, path, rule->line);
    }
    rk_policy_free(policy);
    return status;
}

static rk_status hash_inputs(const rk_campaign_options *options, uint64_t *program, uint64_t *rules)
{
    char path[PATH_MAX];
    RK_TRY(find_program(options->command[0], path));
    if (access(path, R_OK) == 0) /* one that can only be run is told by its launches alone */
        RK_TRY(hash_file(path, program));
    if (!options->policy)
        return RK_OK;
    RK_TRY(check_policy(options->policy));
    return hash_file(options->policy, rules);
}

/* The job names it by its whole path, since the program may change its directory. */
static rk_status settle_lock(const char *path, rk_job *job)
{
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || close(file) != 0 || !realpath(path, job->lock))
        return rk_fail(RK_ERR_INVALID, "cannot lock %s: %s", path, strerror(errno));
    return RK_OK;
}

rk_status rk_campaign_settle(const rk_campaign_options *options, json_t **settings, rk_job *job)
{
    rk_scheme scheme = RK_AUTO;
    uint64_t program = 0;
    uint64_t rules = 0;
    *job = (rk_job){.seed = options->seed,
                    .unguarded = options->unguarded,
                    .thins = options->thin || options->seconds > 0};
    if (options->scheme)
        RK_TRY(rk_scheme_parse(options->scheme, &scheme));
    job->protects = options->policy || (options->scheme && scheme != RK_NONE);
    if (job->protects && options->sampling == RK_SAMPLE_THREADS)
        return rk_fail(RK_ERR_INVALID,
                       "threads are profiled unprotected, under no scheme or policy");
    RK_TRY(settle_fault(options, job));
    RK_TRY(check_numbers(options));
    RK_TRY(hash_inputs(options, &program, &rules));
    if (options->lock)
        RK_TRY(settle_lock(options->lock, job));

    *settings = json_pack(
        "{so sb ss ss? so ss ss sI so ss sb ss so so}", "command", rk_json_words(options->command),
        "emulated", options->emulate, "level", options->program_level ? "program" : "kernel",
        "scheme", options->scheme ? rk_scheme_name(scheme) : NULL, "policy",
        rk_json_text_or_null(options->policy), "model",
        rk_inject_model_name((rk_inject_model)job->model), "group",
        rk_inject_group_name((rk_inject_group)job->group), "seed", (json_int_t)options->seed,
        "kernel_filter", rk_json_text_or_null(options->kernel), "sampling",
        rk_sampling_names[options->sampling], "unguarded", options->unguarded, "release",
        RK_BUILD_VERSION, "program_hash", rk_json_bits(program), "policy_hash",
        rk_json_bits(rules));
    RK_TRY(rk_json_status(!*settings));
    return options->thin ? rk_field_set(*settings, "thin", json_true()) : RK_OK;
}

/* The program and the policy may have moved: their hashes stand for them. */
static bool same_arguments(const json_t *a, const json_t *b)
{
    bool same = json_array_size(a) == json_array_size(b);
    for (size_t i = 1; same && i < json_array_size(a); i++)
        same = json_equal(json_array_get(a, i), json_array_get(b, i));
    return same;
}

static rk_status refuse(const char *path, const char *what, const json_t *stored, const char *other,
                        const json_t *wanted)
{
    char *was = json_dumps(stored, JSON_ENCODE_ANY);
    char *is = json_dumps(wanted, JSON_ENCODE_ANY);
    rk_describe("%s is another campaign's: its %s is %.200s, but that of %s is %.200s", path, what,
                was ? was : "missing", other, is ? is : "missing");
    free(was);
    free(is);
    return RK_ERR_INVALID;
}

rk_status rk_campaign_require_same(const json_t *stored, const char *path, const json_t *settings,
                                   const char *other)
{
    static const struct {
        const char *key, *words;
    } parts[] = {{"command", "command line"},
                 {"program_hash", "program's hash"},
                 {"release", "release of rk"},
                 {"emulated", "--emulate"},
                 {"level", "level"},
                 {"scheme", "scheme"},
                 {"policy_hash", "policy's hash"},
                 {"model", "model"},
                 {"group", "group"},
                 {"seed", "seed"},
                 {"kernel_filter", "--kernel"},
                 {"sampling", "sampling"},
                 {"thin", "--thin"},
                 {"unguarded", "--unguarded"}};
    for (size_t i = 0; i < RK_COUNT_OF(parts); i++) {
        const json_t *was = json_object_get(stored, parts[i].key);
        const json_t *is = json_object_get(settings, parts[i].key);
        if (was != is && !(json_is_array(was) ? same_arguments(was, is) : json_equal(was, is)))
            return refuse(path, parts[i].words, was, other, is);
    }
    return RK_OK;
}
