#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "core/trace/json.h"

namespace graphstep {

/// Makes requests fit for an engine that sees none of this machine's files.
class RequestFiles {
public:
    /// Sends `file` to the host's temporary folder as `name`. It throws if that does not succeed.
    using Upload = std::function<void(const std::filesystem::path& file, const std::string& name)>;

    RequestFiles(std::string host, std::string temporary_folder, std::string copies_folder);

    /// Puts the host's paths in place of those that the request reads, and takes out the one that it writes,
    /// which is returned. Throws `InputError`.
    std::string translate(Json& request, const Upload& upload);
    /// By the path on the host of each file that was sent, its path here.
    std::map<std::string, std::string> local_names() const;

private:
    struct Known {
        std::pair<std::filesystem::file_time_type, std::uintmax_t> stamp;
        std::string on_host;
        /// For a capture that has left its tensors on a host: which.
        std::string made_on;
    };

    const Known& know(const std::string& file, bool is_capture, const Upload& upload);

    std::string host_;
    std::filesystem::path temporary_folder_;
    std::filesystem::path copies_folder_;
    std::map<std::string, Known> known_;
    int uploads_ = 0;
};

/// For paths in messages, which must be those that the user knows.
void replace_all(std::string& text, const std::string& old_text, const std::string& new_text);

/// Where a host keeps the copy that a capture names. Whatever `named` is, this lies in `copies_folder`.
/// Throws `InputError`.
std::filesystem::path host_copy_path(const std::filesystem::path& copies_folder,
                                     const std::filesystem::path& named);

}  // namespace graphstep
