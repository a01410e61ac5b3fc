#include "core/protocol/host.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/text.h"
#include "core/trace/capture.h"

namespace graphstep {
namespace {

/// Any Python runs it. A `graphstep` in the home folder must not stand in for the installed one.
constexpr const char* bootstrap = R"(import os, sys
sys.path = [folder for folder in sys.path if folder]
sys.argv[1:] = ["{}", sys.executable]
try:
 from graphstep._command import main
except ImportError:
 try: os.execvp("graphstep", ["graphstep"] + sys.argv[1:])
 except OSError: sys.exit({})
main())";

bool consists_of(std::string_view text, std::string_view punctuation) {
    return std::ranges::all_of(text, [&](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
               punctuation.find(letter) != std::string_view::npos;
    });
}

/// csh takes no newline inside quotes.
std::string python_line(std::string_view program) {
    std::string line = "exec('";
    for (const char letter : program) {
        line += letter == '\n' ? std::string("\\n") : std::string(1, letter);
    }
    return line + "')";
}

}  // namespace

void require_usable(const Host& host) {
    // ssh hands both halves of the name to a shell if its configuration has a ProxyCommand.
    if (host.name.starts_with('-') || host.name.find("@-") != std::string::npos ||
        host.name.find("/-") != std::string::npos) {
        throw InputError("the host {} is refused, because ssh would take a leading - for an option",
                         host.name);
    }
    if (host.name.empty() || !consists_of(host.name, "@+:./_-%[]")) {
        throw InputError(
            "the host '{}' is not a name such as user@box or ssh://user@box:2222; other options for ssh "
            "belong in ~/.ssh/config",
            host.name);
    }
    if (host.python.starts_with('-') ||
        std::ranges::any_of(host.python, [](unsigned char letter) { return letter < ' '; })) {
        throw InputError("the host's interpreter can neither start with - nor hold a control character");
    }
}

std::vector<std::string> ssh_command(const Host& host) {
    require_usable(host);
    const std::string python = host.interpreter();
    const std::string program = python_line(fmt::format(bootstrap, serve_link_flag, no_graphstep_status));
    // As scp does, this overrides the settings that would garble the link or open a port.
    return {"ssh",
            "-T",
            "-x",
            "-oClearAllForwardings=yes",
            "-oRemoteCommand=none",
            "--",
            host.name,
            fmt::format("exec {} -c {}",
                        python.starts_with("~/") ? "~/" + shell_word(python.substr(2)) : shell_word(python),
                        shell_word(program))};
}

std::map<std::string, std::string> ssh_prompt_variables() {
    std::map<std::string, std::string> variables;
    if (const char* own = std::getenv("SSH_ASKPASS"); own == nullptr || *own == '\0') {
        variables = {{"SSH_ASKPASS", window_program()}, {ssh_prompt_variable, "1"}};
    }
    // Otherwise ssh asks only under X11.
    if (std::getenv("SSH_ASKPASS_REQUIRE") == nullptr) {
        variables["SSH_ASKPASS_REQUIRE"] = "force";
    }
    return variables;
}

void require_tensors_here(const Capture& capture, const std::string& file) {
    if (const Remote& remote = capture.options.remote; !remote.file.empty()) {
        throw InputError(
            "the tensors of {} are on another machine. If you trust it, add --host {} --python {}", file,
            shell_word(remote.host), shell_word(remote.python));
    }
}

}  // namespace graphstep
