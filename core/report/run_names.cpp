#include "core/report/run_names.h"

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {

std::pair<std::string, std::string> split_run(const std::string& name) {
    std::error_code ignored;
    const std::size_t at = name.rfind('@');
    if (at == std::string::npos || std::filesystem::exists(name, ignored)) {
        return {name, ""};
    }
    return {name.substr(0, at), name.substr(at + 1)};
}

int find_run(const Capture& capture, const std::string& file, const std::string& wanted) {
    if (capture.runs.empty()) {
        throw InputError("{} holds no run: the model failed before its first call", file);
    }
    std::string known;
    for (int run = 0; run < std::ssize(capture.runs); ++run) {
        std::string name = run_name(capture, run);
        std::ranges::replace(name, ' ', '-');
        if (wanted == name || parse_integer(wanted) == run || (wanted.empty() && run == capture.main_run)) {
            return run;
        }
        known += fmt::format("{}{} or {}", known.empty() ? "" : ", ", run, name);
    }
    throw InputError("{} has no run {}; it has {}", file, wanted, known);
}

}  // namespace graphstep
