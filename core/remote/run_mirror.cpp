#include "core/remote/run_mirror.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/report/check_report.h"
#include "core/rules/run_rules.h"
#include "core/run/run_report.h"

namespace graphstep {

RunMirror::RunMirror(const std::filesystem::path& folder, Host host)
    : folder_(make_output_folder(folder)),
      host_(std::move(host)),
      private_folder_(folder_),
      report_file_(private_folder_.path()) {}

std::vector<std::string> RunMirror::taken_names() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
        if (entry.path().extension() == ".gstep") {
            names.push_back(entry.path().filename());
        }
    }
    return names;
}

// Whatever the host sends, it writes only new captures and ranks' logs, and only in this folder.
std::filesystem::path RunMirror::place_for(const std::string& wanted) const {
    const std::filesystem::path name(wanted);
    const bool is_log = wanted.starts_with("rank") && name.extension() == ".jsonl" &&
                        parse_integer(split(name.stem().string().substr(4), "-").front());
    if (name != name.filename() || (!is_log && name.extension() != ".gstep") ||
        wanted.find('\0') != std::string::npos) {
        throw InputError("{} sent {}, which is no name for a capture", host_.name, wanted);
    }
    return claim_file_like(folder_ / name);
}

void RunMirror::take_piece(const Message& piece) {
    const std::string name = piece.body.at("name");
    if (piece.body.at("offset") == 0) {
        arriving_ = files_.contains(name) ? files_.at(name) : place_for(name);
    }
    if (incoming_.add(piece, arriving_)) {
        files_[name] = arriving_;
    }
}

void RunMirror::take_report(Json report) {
    for (const auto& [list, key] : {std::pair("captures", "file"), std::pair("ranks", "log")}) {
        for (Json& entry : report.at(list)) {
            entry[key] = files_.at(std::filesystem::path(entry.at(key).get<std::string>()).filename());
        }
    }
    // They hold the tensors, and so stay on the host.
    report["logs"] = Json::array();
    report["host"] = {{"name", host_.name}, {"python", host_.interpreter()}};
    report_ = std::move(report);
    report_file_.write(report_);
}

std::optional<std::int64_t> RunMirror::cut_off(const std::string& why) {
    if (report_.is_null()) {
        return std::nullopt;
    }
    if (report_.at("ending").is_null()) {
        report_["ending"] = "was cut off";
    }
    report_.at("findings").push_back(finding_json(cut_off_finding(why)));
    report_file_.write(report_);
    return std::ssize(report_.at("captures"));
}

}  // namespace graphstep
