#include "core/engine/values/settings.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <fstream>

#include "core/base/installation.h"
#include "core/base/text.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

constexpr int most_threads = 1024;

std::string processor_name() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        if (line.starts_with("model name")) {
            return std::string(trimmed(std::string_view(line).substr(line.find(':') + 1)));
        }
    }
    return "an unnamed CPU";
}

}  // namespace

void note_settings(Environment& environment) {
    environment.graphstep = version();
    environment.processor = processor_name();
    environment.threads = at::get_num_threads();
    environment.default_dtype = dtype_name(c10::get_default_dtype_as_scalartype());
    environment.deterministic = at::globalContext().deterministicAlgorithms();
}

void apply_settings(const Environment& environment) {
    // Reductions split their work by thread, so the count decides how they round.
    if (const int threads = std::clamp(environment.threads, 1, most_threads);
        threads != at::get_num_threads()) {
        at::set_num_threads(threads);
    }
    c10::set_default_dtype(c10::scalarTypeToTypeMeta(dtype_named(environment.default_dtype)));
    at::globalContext().setDeterministicAlgorithms(environment.deterministic, true);
}

}  // namespace graphstep
