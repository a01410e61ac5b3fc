#pragma once

#include <string>

#include "core/protocol/link.h"
#include "core/remote/host_copies.h"

// The host's end of `--host`. docs/protocol.md describes the messages.
namespace graphstep {

/// Serves the client on stdin and stdout until it goes or falls silent, and leaves nothing running.
/// `python` is the interpreter that the client named.
int serve_link(const std::string& python);

/// Both end by throwing, `LinkLost` as a rule.
[[noreturn]] void serve_engine(Link& link, const HostCopies& copies, const std::string& python);
[[noreturn]] void serve_run(Link& link, const HostCopies& copies, const std::string& python);

/// As `Link::receive`. A request to terminate counts as the end of the link.
std::optional<Message> hear_client(Link& link, pollfd also = {-1});
/// With the home folder for a leading `~`.
std::string from_home(const std::string& path);

}  // namespace graphstep
