/* The cache of variants. */
#include "module/variant.h"

#include "base/log.h"
#include "module/exact.h"
#include "module/rewrite.h"

#include <stdlib.h>
#include <string.h>

/* Held while a variant is made. A set grows at the head only, so it is read without the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rk_variant *retired;

static const char behind_spin[] = "loading it would wait for a kernel that may be spinning";

/* Finding the exact text may take many compilations, so the kernel's variants share it. */
typedef struct rk_exact_search {
    rk_compilation compilation;
    const char *source;
    char *found; /* The compilation leaves the text here. */
    bool answered;
    char *refusal; /* why there is no text */
    char name[];
} rk_exact_search;

static rk_variant *find(rk_variant *variant, const rk_original *original, const rk_rewrite *rewrite,
                        const void *request)
{
    while (variant && (variant->device != original->device || variant->rewrite != rewrite ||
                       variant->fit.threads != original->fit.threads ||
                       variant->fit.alone != original->fit.alone ||
                       memcmp(variant->request, request, rewrite->request_size) != 0))
        variant = variant->next;
    return variant;
}

static void destroy(rk_variant *variant)
{
    rk_compiled_destroy(variant->loaded);
    free(variant->refusal);
    if (variant->findings && variant->rewrite->release)
        variant->rewrite->release(variant->findings);
    free(variant->findings);
    free(variant->request);
    free(variant);
}

static rk_status search_exact(void *user)
{
    rk_exact_search *search = user;
    return rk_exact_text(search->source, search->name, rk_cubin_of, &search->found);
}

static rk_status find_exact(const rk_original *original, const char *name, const char **source)
{
    rk_exact_search *search = original->variants->exact;
    if (!search) {
        const size_t name_size = strlen(name) + 1;
        search = original->variants->exact = calloc(1, sizeof *search + name_size);
        if (!search)
            return rk_fail(RK_ERR_NOMEM, "no memory to find out how the kernel rounds");
        search->compilation = (rk_compilation){search_exact, search, .device = original->device};
        search->source = *source;
        memcpy(search->name, name, name_size);
    }
    if (!search->answered) {
        const rk_status status = rk_compilation_finish(&search->compilation, original->hurried);
        if (status == RK_ERR_UNSUPPORTED)
            search->refusal = strdup(rk_last_error());
        if (!search->refusal)
            RK_TRY(status);
        search->answered = true;
    }
    if (search->refusal)
        return original->audited ? RK_OK : rk_fail(RK_ERR_UNSUPPORTED, "%s", search->refusal);
    *source = search->found;
    return RK_OK;
}

static void end_search(rk_exact_search *search)
{
    if (!search)
        return;
    rk_compilation_cancel(&search->compilation);
    free(search->found);
    free(search->refusal);
    free(search);
}

static rk_status write_source(const rk_original *original, rk_variant *variant)
{
    const char *text = original->traits->ptx;
    if (!text) {
        return rk_fail(RK_ERR_UNSUPPORTED, "static kernels with different code share its name; "
                                           "rename one, or do not strip the program");
    }
    const char *name = NULL;
    RK_TRY(rk_entry_name(original->entry->handle, &name));
    if (original->exact)
        RK_TRY(find_exact(original, name, &text));
    variant->respelt = strcmp(text, original->traits->ptx) != 0;
    if (original->votes)
        RK_TRY(rk_exact_allows_votes(text, name, rk_cubin_of));
    rk_kernel_text source = {0};
    const rk_status status = rk_rewrite_kernel(original, text, name, variant, &source);
    if (status == RK_OK)
        return rk_compiled_create(original->device, source, &variant->loaded);
    rk_kernel_text_free(&source);
    return status;
}

/* Goes on from where it last returned RK_PENDING. */
static rk_status build(const rk_original *original, rk_variant *variant)
{
    if (!variant->loaded)
        RK_TRY(write_source(original, variant));
    RK_TRY(rk_compiled_compile(variant->loaded, original->hurried));
    if (original->hurried && original->may_load && !original->may_load())
        return rk_fail(RK_PENDING, "%s", behind_spin);
    RK_TRY(rk_compiled_load(variant->loaded));
    return rk_compiled_follow(variant->loaded, original->entry);
}

/* Takes the variant out of the list of unfinished ones, or begins it. NULL without memory. */
static rk_variant *take_up(const rk_original *original, const rk_rewrite *rewrite,
                           const void *request)
{
    rk_variant **link = &original->variants->unfinished;
    rk_variant *variant = find(*link, original, rewrite, request);
    if (variant) {
        while (*link != variant)
            link = &(*link)->next;
        *link = variant->next;
        return variant;
    }
    variant = calloc(1, sizeof *variant);
    if (!variant)
        return NULL;
    variant->device = original->device;
    variant->rewrite = rewrite;
    variant->fit = original->fit;
    variant->request = malloc(rewrite->request_size + 1);
    variant->findings = calloc(1, rewrite->findings_size + 1);
    if (!variant->request || !variant->findings) {
        destroy(variant);
        return NULL;
    }
    memcpy(variant->request, request, rewrite->request_size);
    return variant;
}

static rk_status add(const rk_original *original, const rk_rewrite *rewrite, const void *request,
                     rk_variant **out)
{
    rk_variants *variants = original->variants;
    rk_variant *variant = take_up(original, rewrite, request);
    if (!variant)
        return rk_fail(RK_ERR_NOMEM, "no memory for a rewritten kernel");
    const rk_status status = build(original, variant);
    if (status == RK_PENDING) {
        variant->next = variants->unfinished;
        variants->unfinished = variant;
        return status;
    }
    if (status == RK_ERR_UNSUPPORTED)
        variant->refusal = strdup(rk_last_error());
    if (status != RK_OK && !variant->refusal) {
        destroy(variant);
        return status;
    }
    variant->next = variants->first;
    variants->first = variant;
    *out = variant;
    return RK_OK;
}

rk_status rk_variant_get(const rk_original *original, const rk_rewrite *rewrite,
                         const void *request, rk_variant **out)
{
    rk_variant *variant = find(original->variants->first, original, rewrite, request);
    if (!variant && original->postponed)
        return rk_fail(RK_PENDING, "%s", behind_spin);
    if (!variant) {
        rk_original asked = *original;
        asked.hurried = original->hurried && rk_background_is_open();
        if (!asked.hurried && original->may_load && !original->may_load())
            return rk_fail(RK_ERR_UNSUPPORTED, "%s", behind_spin);
        if (!asked.hurried)
            pthread_mutex_lock(&lock);
        else if (pthread_mutex_trylock(&lock) != 0)
            return rk_fail(RK_PENDING, "another thread is making a rewritten kernel");
        variant = find(original->variants->first, original, rewrite, request);
        const rk_status status = variant ? RK_OK : add(&asked, rewrite, request, &variant);
        pthread_mutex_unlock(&lock);
        RK_TRY(status);
    }
    if (variant->refusal)
        return rk_fail(RK_ERR_UNSUPPORTED, "%s", variant->refusal);
    *out = variant;
    return RK_OK;
}

void rk_variants_retire(rk_variants *variants)
{
    pthread_mutex_lock(&lock);
    while (variants->first) {
        rk_variant *variant = variants->first;
        variants->first = variant->next;
        variant->next = retired;
        retired = variant;
    }
    while (variants->unfinished) {
        rk_variant *variant = variants->unfinished;
        variants->unfinished = variant->next;
        destroy(variant);
    }
    end_search(variants->exact);
    variants->exact = NULL;
    pthread_mutex_unlock(&lock);
}

void rk_variants_release(bool (*has_graphs)(const rk_device *device))
{
    pthread_mutex_lock(&lock);
    for (rk_variant **link = &retired; *link;) {
        rk_variant *variant = *link;
        if (variant->captured && has_graphs(variant->device)) {
            link = &variant->next;
        } else {
            *link = variant->next;
            destroy(variant);
        }
    }
    pthread_mutex_unlock(&lock);
}
