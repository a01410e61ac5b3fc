#pragma once

#include <filesystem>

#include "core/protocol/requests.h"

namespace graphstep {

/// Where a host keeps the whole captures that its clients have made: a folder for each check or run.
class HostCopies {
public:
    /// Throws `InputError` if their place cannot be made.
    HostCopies();

    const std::filesystem::path& folder() const { return folder_; }
    /// Named by the date and at random, so that a client's file is never matched with another capture.
    std::filesystem::path new_folder() const;
    /// Removes a capture, and its folder if nothing else is in it.
    void discard(const std::filesystem::path& named) const;
    DoctorResult::HostCopies summary() const;

private:
    std::filesystem::path folder_;
};

/// Writes what a client gets of the capture in `whole`: all but the tensors, and where those are. Returns
/// whether there are any.
bool write_for_client(const std::filesystem::path& whole, Remote remote,
                      const std::filesystem::path& destination);

}  // namespace graphstep
