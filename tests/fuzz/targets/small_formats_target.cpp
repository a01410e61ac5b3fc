#include <array>
#include <sstream>

#include "core/arrays/npy.h"
#include "core/arrays/safetensors.h"
#include "core/export/figure_settings.h"
#include "core/log/rank_log_file.h"
#include "core/report/check_report.h"
#include "core/rules/job_rules.h"
#include "core/run/run_report.h"
#include "tests/core/fixtures.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

void require_within(const Array& array, std::string_view file) {
    require_property(array.bytes.begin() >= file.begin() && array.bytes.end() <= file.end(),
                     "an array lies inside its file");
}

void check_npy(std::string_view bytes) {
    require_within(parse_npy(bytes).array, bytes);
}

void check_safetensors(std::string_view bytes) {
    for (const Array& array : parse_safetensors(bytes)) {
        require_within(array, bytes);
    }
}

void check_preset(std::string_view text) {
    const FigureSettings settings = load_preset(scratch_file("preset.json", text));
    require_property(settings_from_preset(preset_json(settings)) == settings,
                     "a preset survives being saved");
}

void check_time(std::string_view text) {
    exact_time_text(parse_time(text));
}

std::string rank_log_text(int rank) {
    const std::vector<Frame> stack{{"train.py", 12, "main"}};
    const auto site = [](const char* kind, int peer) {
        return rank_log_line("site", CollectiveSite{{kind, "0", {0, 1}, "sum", peer}, "", {"float32[4]"}, 0});
    };
    return rank_log_line("member", Membership{Peers::real, rank, 2}) + rank_log_line("stack", stack) +
           site("all_reduce", no_id) + site(rank == 0 ? "send" : "recv", 1 - rank) + "0\n1\n0\n" +
           rank_log_line("model_call", stack) + rank_log_line("batch", 7) + rank_log_line("batch", 8) +
           rank_log_line("pause", RankPause{3, 20, true, true, false, stack}) +
           rank_log_line("ending", RankEnding{"stopped", 9, 1000});
}

std::string node_report_text(int rank) {
    RunReport report{.command = {"python", "train.py"},
                     .findings = {{.rule = "hang", .stack = {{"train.py", 3, "main"}}}},
                     .ranks = {{{Peers::real, rank, 2}, 3, fmt::format("rank{}.jsonl", rank)}}};
    report.captures.emplace_back("0.gstep").set_result(
        check_json(CaptureBuilder().run().op("add", 1).capture));
    return json_text(run_report_json(report), 0);
}

void check_rank_log(std::string_view text) {
    static const RankLog peer = read_rank_log(scratch_file("rank0.jsonl", rank_log_text(0)));
    static const std::vector nodes{scratch_file("node0.json", node_report_text(0)),
                                   scratch_file("node1.json", node_report_text(1))};
    const std::filesystem::path log = scratch_file("rank1.jsonl", text);
    read_job_reports(nodes);
    find_hang(std::vector{peer, read_rank_log(log)});
}

void check_run_report(std::string_view text) {
    run_report_json(read_run_report(scratch_file(run_report_name, text)));
}

/// The first byte chooses among them.
constexpr std::array small_format_checks{check_npy,  check_safetensors, check_preset,
                                         check_time, check_rank_log,    check_run_report};

void check_small_format(std::string_view input) {
    if (input.empty()) {
        throw InputError("it names no format");
    }
    small_format_checks.at(static_cast<unsigned char>(input.front()) %
                           small_format_checks.size())(input.substr(1));
}

}  // namespace

FuzzTarget small_formats_target() {
    const Array array{"a", "int16", {2, 1}, "abcd"};
    std::ostringstream npy;
    write_npy(npy, array);
    std::ostringstream safetensors;
    write_safetensors(safetensors, {array, {"b", "float32", {}, "efgh"}});
    const FigureSettings settings{
        .choices = {{{"1/stream 0", {"main", true, false}}}, {"1/"}, {5}, {{{1, 2}, "a"}}},
        .range = Interval{0, 9}};
    std::vector<std::string> seeds{npy.str(), safetensors.str(), json_text(preset_json(settings), 0),
                                   "-1.5 ms", rank_log_text(1),  node_report_text(0)};
    for (std::size_t format = 0; format < seeds.size(); ++format) {
        seeds[format].insert(0, 1, static_cast<char>(format));
    }
    return {"small", check_small_format, std::move(seeds),
            "True O BF16 BOOL __metadata__ grey ns us s exit exception signal imitated barrier broadcast nan "
            "inf"};
}

}  // namespace graphstep
