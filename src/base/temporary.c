/* Names temporary files. */
#include "base/temporary.h"

#include <stdio.h>
#include <stdlib.h>

void rk_temporary_template(const char *stem, char path[PATH_MAX])
{
    char directory[PATH_MAX];
    const char *asked = getenv("TMPDIR");
    const char *parent = asked && realpath(asked, directory) ? directory : "/tmp";
    (void)snprintf(path, PATH_MAX, "%.*s/%.16s-XXXXXX", PATH_MAX - 32, parent, stem);
}
