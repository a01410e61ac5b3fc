#include "core/remote/remote_run.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/log/capture_file.h"
#include "core/protocol/host_link.h"
#include "core/remote/run_mirror.h"
#include "core/run/exit_status.h"
#include "core/run/run_report.h"
#include "core/run/supervisor.h"

namespace graphstep {
namespace {

/// By number, how many have arrived and not been passed on. Those at 0 are presses of Ctrl+C.
std::array<std::atomic<int>, NSIG> signals_to_relay{};

void note_signals_to_relay() {
    struct sigaction noting{};
    noting.sa_flags = SA_SIGINFO;
    noting.sa_sigaction = [](int number, siginfo_t* signal, void* /*context*/) {
        ++signals_to_relay[number == SIGINT && signal->si_code == SI_KERNEL ? 0 : number];
    };
    for (const int number : forwarded_signals) {
        // A signal that the caller ignores, as nohup does, stays ignored.
        if (struct sigaction earlier{};
            ::sigaction(number, nullptr, &earlier) == 0 && earlier.sa_handler != SIG_IGN) {
            ::sigaction(number, &noting, nullptr);
        }
    }
    std::signal(SIGPIPE, SIG_IGN);
}

class RemoteRun {
public:
    explicit RemoteRun(const RunOptions& command)
        : command_(command), mirror_(command.output, command.host), host_({command.host, "run"}) {}

    int follow() {
        try {
            while (!status_) {
                relay_signals();
                pollfd input{wants_input() ? STDIN_FILENO : -1, POLLIN};
                if (std::optional<Message> message = host_.receive(input)) {
                    take(std::move(*message));
                }
                if (::poll(&input, 1, 0) > 0) {
                    relay_input();
                }
            }
        } catch (const std::exception& error) {
            return give_up(hung_up_ ? "it was interrupted, and the host did not answer" : error.what());
        }
        host_.link().send({{{"type", "received"}}});
        host_.hang_up(3);
        try {
            while (true) {
                host_.receive();
            }
        } catch (const LinkLost&) {
            return *status_;
        }
    }

    std::filesystem::path report_file() const { return command_.output / mirror_.report_name(); }

private:
    static constexpr int insistent_signals = 3;

    int give_up(const std::string& why) {
        std::string message = why;
        if (const std::optional<std::int64_t> captures = mirror_.cut_off(why)) {
            message += fmt::format(". The host stops the program; {} had arrived, listed in {}",
                                   count_text(*captures, "capture"),
                                   (std::filesystem::path(command_.output) / mirror_.report_name()).string());
        }
        if (started_ || !hung_up_) {
            print_message(message);
        }
        return hung_up_ ? exit_status::interrupted : exit_status::bad_input;
    }

    void start_program() {
        winsize size{};
        Json terminal;
        for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
            terminal.push_back(::ioctl(stream, TIOCGWINSZ, &size) == 0);
        }
        // Words go as they are, since JSON holds only UTF-8.
        std::string words;
        for (const auto& list : {command_.variables, command_.options_for_host, {"--"}, command_.words}) {
            for (const std::string& word : list) {
                words += word + '\0';
            }
        }
        const std::string& output = command_.output;
        host_.link().send({{{"type", "run"},
                            {"host", Remote{command_.host.name, command_.host.interpreter()}},
                            {"variables", command_.variables.size()},
                            {"output", output.substr(0, output.find_last_not_of('/') + 1)},
                            {"taken", mirror_.taken_names()},
                            {"terminal", terminal},
                            {"rows", size.ws_row},
                            {"columns", size.ws_col}},
                           words});
        started_ = true;
    }

    void take(Message message) {
        const std::string type = message.body.at("type");
        if (type == "ready" && !hung_up_) {
            start_program();
        } else if (type == "output") {
            show(message.body.at("stream") == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO, message.payload);
        } else if (type == "taken") {
            input_under_way_ = false;
        } else if (type == "file") {
            mirror_.take_piece(message);
        } else if (type == "report") {
            mirror_.take_report(std::move(message.body.at("report")));
        } else if (type == "exited") {
            status_ = message.body.at("status");
            if (const std::string kept = message.body.at("kept"); !kept.empty()) {
                print_message(fmt::format("the tensors stay on {}, in {}", command_.host.name, kept));
            }
        }
    }

    void show(int stream, std::string_view text) {
        while (!text.empty()) {
            const ssize_t count = ::write(stream, text.data(), text.size());
            if (pollfd room{stream, POLLOUT}; count < 0 && errno == EAGAIN) {
                ::poll(&room, 1, -1);
            } else if (count < 0 && errno != EINTR) {
                return host_.link().send({{{"type", "unread"}, {"stream", stream}}});
            }
            text.remove_prefix(std::max<ssize_t>(count, 0));
        }
    }

    /// Not before ssh has asked its questions, and not in the background, where reading would stop the link.
    bool wants_input() const {
        const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
        return started_ && input_open_ && !input_under_way_ && (foreground < 0 || foreground == ::getpgrp());
    }

    void relay_input() {
        std::string text(1 << 16, '\0');
        const ssize_t count = ::read(STDIN_FILENO, text.data(), text.size());
        if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
            return;
        }
        text.resize(std::max<ssize_t>(count, 0));
        // A terminal can be typed on after Ctrl+D.
        input_open_ = count > 0 || (count == 0 && ::isatty(STDIN_FILENO) != 0);
        input_under_way_ = true;
        host_.link().send({{{"type", "input"}}, std::move(text)});
    }

    void relay_signals() {
        constexpr std::int64_t in_a_row_ns = 2'500'000'000;
        constexpr std::int64_t killing_ns = 5'000'000'000;
        for (int number = 0; number < NSIG; ++number) {
            for (int count = signals_to_relay[number].exchange(0); count > 0; --count) {
                if (number == 0 || asks_to_end(number)) {
                    in_a_row_ = now_ns() - last_signal_ns_ < in_a_row_ns ? in_a_row_ + 1 : 1;
                    last_signal_ns_ = now_ns();
                }
                if (started_) {
                    host_.link().send({{{"type", "signal"},
                                        {"number", number == 0 ? SIGINT : number},
                                        {"typed", number == 0}}});
                }
                if (give_up_ns_ == 0 && (!started_ || in_a_row_ >= insistent_signals)) {
                    give_up_ns_ = now_ns() + (started_ ? killing_ns : 0);
                }
            }
        }
        if (give_up_ns_ != 0 && now_ns() >= give_up_ns_ && !std::exchange(hung_up_, true)) {
            host_.hang_up(0);
        }
    }

    const RunOptions& command_;
    RunMirror mirror_;
    HostLink host_;
    bool input_open_ = true;
    bool input_under_way_ = false;
    bool started_ = false;
    bool hung_up_ = false;
    int in_a_row_ = 0;
    std::int64_t last_signal_ns_ = 0;
    /// When to stop waiting for a host that has been told to kill the program; 0 for never.
    std::int64_t give_up_ns_ = 0;
    std::optional<int> status_;
};

/// The baseline and the SARIF file are on this machine.
int finish_here(const std::filesystem::path& file, const Host& host, CiResults& results, bool has_failed) {
    const RunReport report = read_run_report(file);
    Capture all{.options = {.folder = report.folder, .remote = {host.name}},
                .findings = report.all_findings()};
    for (const ReportedCapture& capture : report.captures) {
        for (auto& [name, excerpt] : CaptureReader(capture.file).read_summary().capture.sources) {
            all.sources[name].merge(excerpt);
        }
    }
    results.acceptance().apply(all);
    return results.finish(all.findings, has_failed, report.folder);
}

}  // namespace

int run_on_host(const RunOptions& command) {
    if (command.words.empty()) {
        throw InputError("give the command after --, as in graphstep run --host {} -- python train.py",
                         command.host.name);
    }
    for (const std::string& variable : command.variables) {
        if (variable.starts_with('=') || variable.find('=') == std::string::npos) {
            throw InputError("--env expects NAME=VALUE, not {}", variable);
        }
    }
    // A closed stdin would otherwise be taken over by the link's socket.
    if (::fcntl(STDIN_FILENO, F_GETFD) < 0) {
        ::open("/dev/null", O_RDONLY);
    }
    note_signals_to_relay();
    CiResults results(command.ci, program_name(command.words));
    RemoteRun run(command);
    const int status = run.follow();
    const bool has_ended = status != exit_status::bad_input && status != exit_status::interrupted;
    return has_ended && !(command.ci.sarif + command.ci.acceptance.baseline).empty()
               ? finish_here(run.report_file(), command.host, results, status == exit_status::model_failed)
               : status;
}

}  // namespace graphstep
