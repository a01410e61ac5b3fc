#include "core/log/rank_log_file.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

void take_ending(RankLog& log, RankEnding ending) {
    // A rank leaves the job when it destroys its group, though how it fared may show only later.
    if (log.ending.kind.empty() || ending.kind == "stopped") {
        log.ending = std::move(ending);
    } else if (ending.kind != "signal" && (log.ending.kind == "exit" || log.ending.kind == "exception")) {
        log.ending.kind = ending.kind;
    }
}

void take_line(RankLog& log, const std::string& line) {
    if (const std::optional<std::int64_t> site = parse_integer(line)) {
        if (*site < 0 || *site >= std::ssize(log.sites)) {
            throw InputError("there is no site {}", *site);
        }
        log.calls.push_back(static_cast<std::int32_t>(*site));
        return;
    }
    const Json json = parse_json(line);
    if (json.contains("member")) {
        json.at("member").get_to(log.member);
        log.ending = {};
    } else if (json.contains("stack")) {
        log.stacks.push_back(json.at("stack"));
    } else if (json.contains("site")) {
        if (const int stack = log.sites.emplace_back(json.at("site").get<CollectiveSite>()).stack;
            stack < 0 || stack >= std::ssize(log.stacks)) {
            throw InputError("there is no stack {}", stack);
        }
    } else if (json.contains("batch")) {
        log.batches.push_back(json.at("batch"));
    } else if (json.contains("model_call")) {
        json.at("model_call").get_to(log.model_call);
        log.batches.clear();
    } else if (json.contains("pause")) {
        json.at("pause").get_to(log.pause);
    } else if (json.contains("ending")) {
        take_ending(log, json.at("ending"));
    }
}

}  // namespace

GRAPHSTEP_DEFINE_JSON(CollectiveSite, kind, group, ranks, reduction, peer, tag, tensors, stack)
GRAPHSTEP_DEFINE_JSON(RankPause, calls, seconds, waiting, may_be_waiting, in_debugger, stack)
GRAPHSTEP_DEFINE_JSON(RankEnding, kind, signal, time_ns)

std::string rank_log_line(const char* key, const Json& value) {
    return json_text(Json::object({{key, value}})) + "\n";
}

RankLog read_rank_log(const std::filesystem::path& file) {
    std::ifstream lines = open_for_reading(file);
    RankLog log;
    std::int64_t number = 1;
    try {
        for (std::string line; std::getline(lines, line) && !lines.eof(); ++number) {
            take_line(log, line);
        }
    } catch (const std::exception& error) {
        throw InputError("line {} of {} is no part of a rank's log: {}", number, file.string(), error.what());
    }
    return log;
}

}  // namespace graphstep
