#include "core/acceptance/baseline.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/rules/registry.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr const char* format_key = "graphstep_baseline";
constexpr int baseline_format = 1;
constexpr std::uintmax_t largest_baseline = 64'000'000;

}  // namespace

Baseline read_baseline(const std::filesystem::path& file) {
    if (std::error_code missing; std::filesystem::is_regular_file(file, missing) &&
                                 std::filesystem::file_size(file, missing) > largest_baseline) {
        throw InputError("{} is not a baseline: it is larger than {}", file.string(),
                         bytes_text(largest_baseline));
    }
    const std::string text = read_file(file);
    Baseline baseline;
    if (trimmed(text).empty()) {
        return baseline;
    }
    try {
        const Json json = parse_json(text);
        if (!json.contains(format_key) || json.at(format_key) != baseline_format) {
            throw InputError("it lacks \"{}\": {}", format_key, baseline_format);
        }
        for (const Json& entry : json.at("findings").get<std::vector<Json>>()) {
            require_rule(entry.at("rule").get<std::string>());
            const BaselineKey key{entry.at("rule"), entry.at("file"), entry.at("function"), entry.at("code"),
                                  entry.value("inside", "")};
            baseline[key][entry.value("found_by", "")] = entry.value("lines", 1);
        }
    } catch (const std::exception& error) {
        throw InputError("{} is not a baseline of graphstep's: {}", file.string(), error.what());
    }
    return baseline;
}

void write_baseline(const std::filesystem::path& file, const Baseline& baseline) {
    Json findings = Json::array();
    for (const auto& [key, counts] : baseline) {
        for (const auto& [found_by, lines] : counts) {
            findings.push_back({{"rule", key.rule},
                                {"file", key.file},
                                {"function", key.function},
                                {"code", key.code},
                                {"inside", key.inside},
                                {"found_by", found_by},
                                {"lines", lines}});
        }
    }
    write_file(file, json_text({{format_key, baseline_format}, {"findings", findings}}, 2) + "\n");
}

}  // namespace graphstep
