/* Maps a file, so that a library of a gigabyte costs only the pages that are read. */
#include "ptx/mapped_file.h"

#include "ptx/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0 or an errno. */
static int read_stream(int descriptor, rk_mapped_file *file)
{
    for (size_t capacity = 0;;) {
        if (file->size == capacity) {
            if (capacity >= RK_PTX_MAX_TEXT)
                return EFBIG;
            capacity = capacity ? 2 * capacity : (size_t)1 << 16;
            void *larger = realloc(file->data, capacity);
            if (!larger)
                return ENOMEM;
            file->data = larger;
        }
        ssize_t got = read(descriptor, (char *)file->data + file->size, capacity - file->size);
        if (got > 0)
            file->size += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return got ? errno : 0;
    }
}

bool rk_file_map(const char *path, rk_mapped_file *file, rk_ptx_error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return rk_ptx_fail(error, "%s", strerror(errno));

    rk_mapped_file whole = {0};
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (data != MAP_FAILED)
            whole = (rk_mapped_file){data, (size_t)status.st_size, true};
    }
    int failure = whole.is_mapped ? 0 : read_stream(descriptor, &whole);
    close(descriptor);
    if (failure) {
        rk_file_unmap(&whole);
        return rk_ptx_fail(error, "%s", strerror(failure));
    }
    *file = whole;
    return true;
}

void rk_file_unmap(rk_mapped_file *file)
{
    if (file->is_mapped)
        munmap(file->data, file->size);
    else
        free(file->data);
    *file = (rk_mapped_file){0};
}
