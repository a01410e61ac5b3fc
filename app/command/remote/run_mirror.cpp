#include "app/command/remote/run_mirror.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/check_report.h"
#include "core/io/run_report.h"

namespace graphstep {

RunMirror::RunMirror(const std::filesystem::path& folder, Host host) : host_(std::move(host)) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) {
        throw InputError("cannot make the folder {}: {}", folder.string(), error.message());
    }
    const std::filesystem::path report = folder / run_report_name;
    if (std::filesystem::exists(report) && !std::filesystem::is_empty(report) && !is_run_report(folder)) {
        throw InputError("{} exists and is no report of graphstep's, so it will not be replaced",
                         report.string());
    }
    const StagedFile refuses_unwritable(report);
    folder_ = std::filesystem::canonical(folder);
}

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
    if (wanted.starts_with("rank") && name.extension() == ".jsonl" && name == name.filename() &&
        parse_integer(name.stem().string().substr(4))) {
        return folder_ / name;
    }
    if (name != name.filename() || name.extension() != ".gstep" || wanted.find('\0') != std::string::npos) {
        throw InputError("{} sent {}, which is no name for a capture", host_.name, wanted);
    }
    std::filesystem::path file = folder_ / name;
    for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(file)); ++number) {
        file = folder_ / fmt::format("{}-{}.gstep", name.stem().string(), number);
    }
    return file;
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
    report["host"] = {{"name", host_.name}, {"python", host_.interpreter()}};
    report_ = std::move(report);
    write_report();
}

std::optional<std::int64_t> RunMirror::cut_off(const std::string& why) {
    if (report_.is_null()) {
        return std::nullopt;
    }
    if (report_.at("ending").is_null()) {
        report_["ending"] = "was cut off";
    }
    report_.at("findings")
        .push_back(finding_json({.rule = "not-recorded",
                                 .message = fmt::format("The report ends here, because {}.", why),
                                 .fix = "The host stops a program that has lost its link. Run it again."}));
    write_report();
    return std::ssize(report_.at("captures"));
}

void RunMirror::write_report() const {
    write_file(folder_ / run_report_name, json_text(report_, 2) + "\n");
}

}  // namespace graphstep
