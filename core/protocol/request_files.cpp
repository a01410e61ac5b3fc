#include "core/protocol/request_files.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/log/capture_file.h"
#include "core/protocol/scenario.h"

namespace graphstep {

namespace fs = std::filesystem;

void replace_all(std::string& text, const std::string& old_text, const std::string& new_text) {
    for (std::size_t at = 0; (at = text.find(old_text, at)) != std::string::npos; at += new_text.size()) {
        text.replace(at, old_text.size(), new_text);
    }
}

fs::path host_copy_path(const fs::path& copies_folder, const fs::path& named) {
    const fs::path folder = named.parent_path().filename();
    if (folder.empty() || folder.string().starts_with('.') || named.extension() != ".gstep" ||
        named.string().find('\0') != std::string::npos) {
        throw InputError("{} is not where a host keeps a capture", named.string());
    }
    return copies_folder / folder / named.filename();
}

RequestFiles::RequestFiles(std::string host, std::string temporary_folder, std::string copies_folder)
    : host_(std::move(host)),
      temporary_folder_(std::move(temporary_folder)),
      copies_folder_(std::move(copies_folder)) {}

const RequestFiles::Known& RequestFiles::know(const std::string& file, bool is_capture,
                                              const Upload& upload) {
    std::error_code gone;
    Known now{{fs::last_write_time(file, gone), fs::file_size(file, gone)}};
    // An engine goes on with what it has read of a file that is then removed.
    const auto found = known_.find(file);
    if (found != known_.end() && (gone || found->second.stamp == now.stamp)) {
        return found->second;
    }
    const Capture capture = is_capture ? CaptureReader(file).read_summary().capture : Capture();
    if (const Remote& remote = capture.options.remote; !remote.file.empty()) {
        now.on_host = host_copy_path(copies_folder_, remote.file);
        now.made_on = remote.host;
    } else {
        // A file that is sent again keeps its name, so the engine reads it again only when it would here.
        const bool again =
            found != known_.end() && fs::path(found->second.on_host).parent_path() == temporary_folder_;
        const std::string name =
            again ? fs::path(found->second.on_host).filename().string()
                  : fmt::format("{}-sent{}", ++uploads_, valid_utf8(fs::path(file).extension().string()));
        if (capture.tensor_log.empty()) {
            upload(file, name);
        } else {
            const TemporaryFolder scratch;
            copy_capture(file, scratch.path() / "whole.gstep", true);
            upload(scratch.path() / "whole.gstep", name);
        }
        now.on_host = temporary_folder_ / name;
    }
    return known_[file] = now;
}

std::string RequestFiles::translate(Json& request, const Upload& upload) {
    Json& parameters = request.at("parameters");
    const auto move_capture = [&](const std::string& file) {
        const Known& known = know(file, true, upload);
        if (!known.made_on.empty()) {
            request["copies"][known.on_host] =
                fmt::format("{} does not have the tensors of {}: there is no {}. It was captured on {}",
                            host_, file, known.on_host, known.made_on);
        }
        return known.on_host;
    };

    std::string written;
    if (const char* key = request.at("kind") == "check" ? "file" : "staged"; parameters.contains(key)) {
        written = parameters.at(key);
        parameters.erase(key);
        request["writes"] = true;
    }
    if (parameters.contains("name")) {
        parameters["name"] = fs::path(parameters.at("name").get<std::string>()).filename();
    }
    for (const char* key : {"file", "left", "right"}) {
        if (parameters.contains(key)) {
            parameters[key] = move_capture(parameters.at(key));
        }
    }
    if (parameters.contains("scenario")) {
        Scenario scenario = parameters.at("scenario");
        scenario.reference_file =
            scenario.reference == ReferenceKind::file ? move_capture(scenario.reference_file) : "";
        for (std::string& file : scenario.inputs.files) {
            file = know(file, false, upload).on_host;
        }
        for (Edit& edit : scenario.edits) {
            const std::string value(trimmed(edit.value));
            if (lowercase(value).ends_with(".npy") || lowercase(value).ends_with(".safetensors")) {
                edit.value = know(value, false, upload).on_host;
            }
        }
        parameters["scenario"] = scenario;
    }
    return written;
}

std::map<std::string, std::string> RequestFiles::local_names() const {
    std::map<std::string, std::string> names;
    for (const auto& [file, known] : known_) {
        if (known.made_on.empty()) {
            names[known.on_host] = file;
        }
    }
    return names;
}

}  // namespace graphstep
