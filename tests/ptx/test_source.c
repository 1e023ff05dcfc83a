/* A kernel has PTX only if that is what the device's code for it was built from, and how. */
#include "module/catalog.h"
#include "module/traits.h"
#include "ptx/fatbin.h"
#include "ptx/mapped_file.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static char why[400];

static rk_kernel_traits *traits_of(const char *build, unsigned arch)
{
    char path[PATH_MAX];
    rk_mapped_file file;
    rk_ptx_error error;
    (void)snprintf(path, sizeof path, BUILD_DIR "/source-%s.fatbin", build);
    cr_assert(rk_file_map(path, &file, &error), "%s", error.message);
    cr_assert(rk_catalog_adopt(file.data, file.size));
    rk_kernel_traits *traits = rk_traits_load(file.data, "by_architecture", arch, why, sizeof why);
    rk_catalog_disown(file.data);
    rk_file_unmap(&file);
    return traits;
}

static void expect_ptx(const char *build, unsigned arch, const char *text)
{
    rk_kernel_traits *traits = traits_of(build, arch);
    cr_assert_not_null(traits, "%s on %u: %s", build, arch, why);
    cr_expect_not_null(strstr(traits->ptx, text), "%s on %u: %s", build, arch, traits->ptx);
    rk_traits_free(traits);
}

static void expect_none(const char *build, unsigned arch, const char *reason)
{
    cr_assert_null(traits_of(build, arch), "%s on %u", build, arch);
    cr_expect_not_null(strstr(why, reason), "%s on %u: %s", build, arch, why);
}

Test(source, is_found_beside_the_code_that_was_built_from_it)
{
    expect_ptx("specific", 90, "sm_90a\n");
    expect_ptx("built-from-older", 90, "sm_80\n");
    expect_ptx("two", 86, "sm_80\n");
    expect_ptx("two", 90, "sm_90\n");
}

Test(source, is_not_ptx_for_another_architecture_than_the_code_was_built_for)
{
    expect_none("specific-code", 90, "built for compute_90a, but its PTX is for compute_90;");
    expect_none("specific-ptx", 90, "built for compute_90, but its PTX is for compute_90a;");
    expect_none("older-ptx", 90, "add -gencode arch=compute_90,code=compute_90");
    expect_none("newer-ptx", 90, "built for compute_80, but its PTX is for compute_90;");
    expect_none("older-code", 89, "built for compute_80, but its PTX is for compute_86;");
}

Test(source, is_the_ptx_where_no_code_runs)
{
    expect_ptx("specific-code", 100, "sm_90\n");
    expect_ptx("older-ptx", 89, "sm_80\n");
    expect_ptx("older-code", 90, "sm_86\n");
}

Test(source, of_a_family_serves_that_family_alone)
{
    if (!HAS_FAMILIES)
        cr_skip_test("this nvcc knows no families");
    expect_ptx("family", 100, "sm_100f\n");
    expect_ptx("family", 103, "sm_100f\n");
    expect_ptx("family", 120, "sm_100\n");
    expect_none("family-code", 103, "built for compute_100f, but its PTX is for compute_100;");
    expect_ptx("family-code", 120, "sm_100\n");
}

Test(source, keeps_loads_out_of_the_first_cache_if_the_code_does)
{
    expect_ptx("uncached", 90, "ld.cg.global");
    expect_ptx("two", 90, "ld.global");
}

Test(source, of_the_librarys_kernels_is_beside_code_for_every_gpu)
{
    static const unsigned archs[] = {PROMISED_ARCHS};
    rk_mapped_file file;
    rk_fatbin_list list;
    rk_ptx_error error;
    cr_assert(rk_file_map(KERNELS_FATBIN, &file, &error), "%s", error.message);
    cr_assert(rk_fatbin_scan(file.data, file.size, &list, &error) && list.count == 1);
    /* No code was built from this one, so it passes only where there is none. */
    const rk_fatbin_entry stranger = {.arch = 70};
    for (size_t i = 0; i < sizeof archs / sizeof *archs; i++) {
        cr_expect(rk_fatbin_is_source(file.data, file.size, list.entries, archs[i], &error));
        cr_expect_not(rk_fatbin_is_source(file.data, file.size, &stranger, archs[i], &error),
                      "no code for sm_%u", archs[i]);
    }
    rk_fatbin_list_release(&list);
    rk_file_unmap(&file);
}
