#include "core/remote/serve_link.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/interrupts.h"
#include "core/run/exit_status.h"

namespace graphstep {
namespace {

[[noreturn]] void serve_client(Link& link, const std::string& python) {
    std::optional<Message> begin;
    while (!(begin = hear_client(link))) {
    }
    link.set_timeout(begin->body.at("timeout_s"));
    const HostCopies copies;
    if (const std::string& folder = begin->payload;
        !folder.empty() && ::chdir(from_home(folder).c_str()) != 0) {
        throw InputError("cannot enter the folder {}: {}", folder, std::strerror(errno));
    }
    if (begin->body.at("service") == "run") {
        serve_run(link, copies, python);
    }
    serve_engine(link, copies, python);
}

}  // namespace

std::optional<Message> hear_client(Link& link, pollfd also) {
    if (interrupted()) {
        link.abandon();
        throw LinkLost("this end was told to terminate");
    }
    return link.receive(also);
}

std::string from_home(const std::string& path) {
    const char* home = std::getenv("HOME");
    return home != nullptr && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

int serve_link(const std::string& python) {
    defer_interrupts();
    // Unlike an ignored signal, a handled one is not inherited.
    std::signal(SIGPIPE, [](int /*signal*/) {});
    // No child may hold the link open, or write into it.
    constexpr int lowest_free = 10;
    Link link(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, lowest_free),
              ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, lowest_free));
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);

    link.send({{{"type", "hello"}, {"protocol", protocol_version}, {"version", version()}}});
    link.set_timeout(default_link_timeout_s);
    try {
        try {
            serve_client(link, python);
        } catch (const LinkLost&) {
            throw;
        } catch (const std::exception& error) {
            link.send({{{"type", "fatal"}, {"error", error.what()}}});
        }
        while (true) {
            hear_client(link);
        }
    } catch (const LinkLost& lost) {
        spdlog::debug("the link has ended: {}", lost.what());
    }
    return exit_status::success;
}

}  // namespace graphstep
