#include "core/protocol/host_link.h"

#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kept_error_bytes = 2000;
constexpr int ssh_failed_status = 255;

double chosen_timeout() {
    const char* text = std::getenv("GRAPHSTEP_LINK_TIMEOUT");
    const double seconds =
        text == nullptr || *text == '\0' ? default_link_timeout_s : parse_real(text).value_or(0);
    if (std::isnan(seconds) || seconds < 1 || seconds > 1e6) {
        throw InputError("GRAPHSTEP_LINK_TIMEOUT must be from 1 to 1000000 seconds, and is {}", text);
    }
    return seconds;
}

std::string last_line(std::string_view text) {
    text = trimmed(text.substr(0, text.find_last_not_of(".\r\n") + 1));
    return one_line(text.substr(text.rfind('\n') + 1));
}

}  // namespace

HostLink::HostLink(Options options)
    : options_(std::move(options)),
      timeout_s_(chosen_timeout()),
      ssh_(ssh_command(options_.host),
           options_.in_window ? ChildProcess::Attachment::detached : ChildProcess::Attachment::prompting,
           options_.in_window ? ssh_prompt_variables() : std::map<std::string, std::string>()),
      link_(ssh_.descriptor(), ssh_.descriptor()) {}

HostLink::~HostLink() {
    stop_ssh(0);
}

void HostLink::hang_up(double grace_s) {
    link_.close_output();
    const std::int64_t deadline = now_ns() + static_cast<std::int64_t>(greeted_ ? grace_s * 1e9 : 0);
    if (deadline_ns_ == 0 || deadline < deadline_ns_) {
        deadline_ns_ = deadline;
    }
}

std::optional<Message> HostLink::receive(pollfd also) {
    pass_on_errors();
    std::optional<Message> message;
    try {
        // An ssh that shares its connection hands the socket to another, so its end cannot be relied on.
        const bool had_ended = ssh_.ending().has_value();
        pollfd unread{ssh_.descriptor(), POLLIN};
        message = link_.receive(also);
        if ((!message && had_ended && ::poll(&unread, 1, 0) == 0) ||
            (deadline_ns_ != 0 && now_ns() > deadline_ns_)) {
            throw LinkLost("it was closed");
        }
    } catch (const LinkLost& lost) {
        link_.abandon();
        stop_ssh(link_.went_silent() || deadline_ns_ != 0 ? 0 : 1);
        throw LinkLost(explain(lost.what()));
    }
    try {
        if (message && !greeted_) {
            greet(std::exchange(message, std::nullopt)->body);
        } else if (message && message->body.at("type") == "fatal") {
            throw InputError("on {}, {}", options_.host.name, message->body.value("error", ""));
        }
    } catch (const std::exception& error) {
        link_.close_output();
        stop_ssh(1);
        link_.abandon();
        throw LinkLost(error.what());
    }
    return message;
}

void HostLink::greet(const Json& hello) {
    const Host& host = options_.host;
    if (hello.at("type") != "hello" || hello.value("protocol", 0) != protocol_version ||
        hello.value("version", "") != version()) {
        throw InputError(
            "the versions differ: {} has graphstep {} (protocol {}) in {}, and this machine has {} (protocol "
            "{}). Install the same on both",
            host.name, hello.value("version", "?"), hello.value("protocol", 0), host.interpreter(), version(),
            protocol_version);
    }
    // Not before now, since a person may take long to type a password.
    link_.set_timeout(timeout_s_);
    link_.send({{{"type", "begin"}, {"service", options_.service}, {"timeout_s", timeout_s_}}, host.folder});
    greeted_ = true;
}

void HostLink::pass_on_errors() {
    std::array<char, 4096> buffer{};
    pollfd errors{ssh_.error_descriptor(), POLLIN};
    ssize_t count = 0;
    for (int round = 0; round < 16 && ::poll(&errors, 1, 0) > 0 &&
                        (count = ::read(errors.fd, buffer.data(), buffer.size())) > 0;
         ++round) {
        const std::string_view text(buffer.data(), count);
        last_errors_ += text;
        last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), kept_error_bytes));
        if (options_.on_output) {
            options_.on_output(text);
        } else {
            std::fwrite(buffer.data(), 1, count, stderr);
        }
    }
}

// Killed outright at a prompt, ssh would leave the terminal without its echo.
void HostLink::stop_ssh(double grace_s) {
    const auto wait = [&](double seconds) {
        const std::int64_t end = now_ns() + static_cast<std::int64_t>(seconds * 1e9);
        while (!ssh_.ending() && now_ns() < end) {
            std::this_thread::sleep_for(2ms);
        }
    };
    wait(grace_s);
    pass_on_errors();
    ssh_.kill(SIGTERM);
    wait(0.5);
    ssh_.kill();
}

std::string HostLink::explain(const std::string& cause) const {
    const Host& host = options_.host;
    const std::string said = last_line(last_errors_);
    const std::string aside = said.empty() ? "" : " (" + said + ")";
    const std::string ending = ssh_.ending().value_or("was stopped");
    const auto exited_with = [&](int status) { return ending == ending_text(true, status); };
    if (greeted_) {
        return fmt::format("the link to {} was lost: {}{}", host.name, cause,
                           exited_with(ssh_failed_status) && !link_.went_silent() ? aside : "");
    }
    if (exited_with(ssh_failed_status)) {
        return fmt::format("ssh could not connect to {}{}", host.name, aside);
    }
    if (exited_with(126) || exited_with(127)) {
        return fmt::format("{} cannot start {}{}; give the whole path of its interpreter", host.name,
                           host.interpreter(), aside);
    }
    if (exited_with(no_graphstep_status)) {
        return fmt::format("{} has no graphstep in {}; install it there, or name another interpreter",
                           host.name, host.interpreter());
    }
    return fmt::format("no graphstep answered on {}: {} {}{}. It needs graphstep {}, as this machine has",
                       host.name, host.interpreter(), ending, aside, version());
}

}  // namespace graphstep
