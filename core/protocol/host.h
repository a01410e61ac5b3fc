#pragma once

#include <map>
#include <string>
#include <vector>

namespace graphstep {

struct Capture;

/// Another machine, as the user has named it. It is never filled in from a file unasked.
struct Host {
    /// What ssh takes, such as "user@box". Empty for this machine.
    std::string name;
    /// The interpreter there that has graphstep. Empty for python3.
    std::string python;
    /// Where to work there. Empty for the home folder.
    std::string folder;

    explicit operator bool() const { return !name.empty(); }
    std::string interpreter() const { return python.empty() ? "python3" : python; }
    bool operator==(const Host&) const = default;
};

/// The first argument with which a host's `graphstep` serves a link.
inline constexpr const char* serve_link_flag = "--serve-link";
/// How the command on the host ends if it finds no graphstep.
inline constexpr int no_graphstep_status = 90;
/// Tells the window's program that ssh has started it to ask a question.
inline constexpr const char* ssh_prompt_variable = "GRAPHSTEP_SSH_PROMPT";

/// Throws `InputError` if ssh or a shell could take the name for anything but a host.
void require_usable(const Host& host);
/// Starts the host's graphstep on a link. Nothing of the user's but the interpreter passes through a shell.
std::vector<std::string> ssh_command(const Host& host);
/// For an ssh without a terminal, so that its questions are asked in a dialog.
std::map<std::string, std::string> ssh_prompt_variables();

/// Throws `InputError`, which gives the flags that would reach them, if the capture's tensors are on a host.
void require_tensors_here(const Capture& capture, const std::string& file);

}  // namespace graphstep
