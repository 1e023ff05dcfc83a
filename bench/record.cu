/* Making, storing and loading a run's record. */
#include "bench/record.h"

#include "apps/program.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

using app::fail;
using app::must;

namespace bench
{

constexpr const char *format_name = "redundancy-bench";
constexpr int format_version = 1;

static std::string device_name()
{
    int device = 0;
    cudaDeviceProp properties = {};
    must(cudaGetDevice(&device), "finding the device");
    must(cudaGetDeviceProperties(&properties, device), "describing the device");
    return properties.name;
}

bool on_emulator()
{
    return strcasestr(device_name().c_str(), "emulator") != nullptr;
}

static std::string cuda_version(cudaError_t (*ask)(int *))
{
    int version = 0;
    must(ask(&version), "asking for CUDA's version");
    return app::text("%d.%d", version / 1000, version % 1000 / 10);
}

json new_record(bool standard)
{
    return pack("{ss si s{ss sb ss ss ss ss} s{}}", "format", format_name, "version",
                format_version, "setup", "device", device_name().c_str(), "emulated", on_emulator(),
                "driver", cuda_version(cudaDriverGetVersion).c_str(), "runtime",
                cuda_version(cudaRuntimeGetVersion).c_str(), "library", rk_version(), "size",
                standard ? "standard" : "small", "parts");
}

static std::string read_file(const std::string &path)
{
    const std::ifstream file(path, std::ios::binary);
    if (!file)
        fail("cannot read %s: %s", path.c_str(), strerror(errno));
    std::ostringstream contents;
    contents << file.rdbuf();
    return contents.str();
}

static void replace_file(const std::string &path, const std::string &contents)
{
    const std::string draft = path + ".tmp";
    std::ofstream file(draft, std::ios::binary);
    file << contents;
    file.close();
    if (!file || rename(draft.c_str(), path.c_str()) != 0) {
        const int cause = errno;
        (void)remove(draft.c_str());
        fail("cannot write %s: %s", path.c_str(), strerror(cause));
    }
}

json load_record(const std::string &path)
{
    std::string contents = read_file(path);
    if (contents.rfind("\xef\xbb\xbf", 0) == 0) /* a byte order mark */
        contents.erase(0, 3);
    json_error_t error;
    json record(json_loadb(contents.data(), contents.size(), 0, &error));
    if (!record)
        fail("%s:%d: %s", path.c_str(), error.line, error.text);

    const char *format = json_string_value(json_object_get(record.get(), "format"));
    if (!format || strcmp(format, format_name) != 0)
        fail("%s is not a benchmark's record", path.c_str());
    int version = 0;
    unpack(record.get(), "{si}", "version", &version);
    if (version != format_version)
        fail("%s has version %d, and this program reads version %d", path.c_str(), version,
             format_version);
    unpack(record.get(), "{s{} s{}}", "setup", "parts");
    return record;
}

void save_record(json_t *record, const std::string &path)
{
    char *dumped = json_dumps(record, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    if (!dumped)
        fail("no memory to write %s", path.c_str());
    const std::string contents = dumped;
    free(dumped);
    replace_file(path, contents + "\n");
}

void update_page(json_t *record, const std::string &path)
{
    int emulated = 0;
    const char *size = nullptr;
    unpack(record, "{s{sb ss}}", "setup", "emulated", &emulated, "size", &size);
    if (emulated || strcmp(size, "standard") != 0)
        fail("only a run on a GPU at the Standard sizes can go into %s", path.c_str());

    const std::string opening = "<!-- rk-bench: begin -->";
    const std::string closing = "<!-- rk-bench: end -->";
    const std::string page = read_file(path);
    const size_t begin = page.find(opening);
    const size_t end = page.find(closing, begin);
    if (end == std::string::npos)
        fail("%s has no %s followed by %s", path.c_str(), opening.c_str(), closing.c_str());
    const std::string chart = cost_chart(record);
    replace_file(path, page.substr(0, begin) + opening + "\n" + tables(record) + page.substr(end));
    if (!chart.empty())
        replace_file(path.substr(0, path.rfind('/') + 1) + "cost.svg", chart);
}

} // namespace bench
