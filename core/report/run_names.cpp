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

std::int64_t find_kept_replay(const Capture& capture, const std::string& file, const std::string& wanted) {
    constexpr std::string_view prefix = "replay-";
    if (!wanted.starts_with(prefix)) {
        return 0;
    }
    const std::int64_t number = parse_integer(wanted.substr(prefix.size())).value_or(0);
    if (capture.kept_replay(number) != nullptr) {
        return number;
    }
    if (!is_programs_graph(capture.options.made_by)) {
        throw InputError("{} has no {}; only a CUDA graph from graphstep run has replays", file, wanted);
    }
    if (number < 1) {
        throw InputError("{} has no {}; replays are numbered from 1", file, wanted);
    }
    throw InputError(
        "replay {} of {} was not kept{}. To keep it, run the program with --keep-replays {}{}", number, file,
        capture.kept_replays.empty() ? ", nor any other" : "; it has " + kept_numbers_text(capture, false),
        number, capture.options.save_tensors ? "" : " and without --no-tensors");
}

int find_run(const Capture& capture, const std::string& file, const std::string& wanted) {
    if (capture.runs.empty()) {
        throw InputError("{} holds no run: the model failed before its first call", file);
    }
    if (find_kept_replay(capture, file, wanted) != 0) {
        return capture.main_run;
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
    throw InputError(
        "{} has no run {}; it has {}", file, wanted,
        known +
            (capture.kept_replays.empty() ? "" : ", and replay-N for " + kept_numbers_text(capture, false)));
}

}  // namespace graphstep
