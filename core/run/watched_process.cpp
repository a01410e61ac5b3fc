#include "core/run/watched_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/messages.h"
#include "core/protocol/child_process.h"
#include "core/run/supervisor.h"

namespace graphstep {
namespace {

constexpr timespec replay_position{0, 50'000'000};
constexpr std::int64_t grace_ns = 10'000'000'000;
/// A scheduler that signals every process of the job reaches this one twice, once through the supervisor.
constexpr std::int64_t echo_ns = 500'000'000;
constexpr int presses_to_kill = 3;

bool has_handler_for_sigterm(pid_t process) {
    std::ifstream status(fmt::format("/proc/{}/status", process));
    for (std::string word; status >> word && word != "SigCgt:";) {
    }
    std::uint64_t caught = 0;
    status >> std::hex >> caught;
    return (caught >> (SIGTERM - 1) & 1) != 0;
}

}  // namespace

WatchedProcess::WatchedProcess(const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& variables) {
    // Orphans become this process's children if the supervisor is killed.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    std::signal(SIGCHLD, SIG_DFL);
    ::sigemptyset(&awaited_);
    ::sigaddset(&awaited_, SIGCHLD);
    for (const int signal : forwarded_signals) {
        // A signal that the caller ignores, as nohup does, stays ignored.
        struct sigaction action{};
        if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
            ::sigaddset(&awaited_, signal);
        }
    }
    sigset_t earlier;
    ::sigprocmask(SIG_BLOCK, &awaited_, &earlier);

    std::array<int, 2> failure{};
    std::array<int, 2> reports{};
    const pid_t parent = ::getpid();
    supervisor_ =
        ::pipe2(failure.data(), O_CLOEXEC) == 0 && ::pipe2(reports.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
    if (supervisor_ == 0) {
        sigset_t all;
        ::sigfillset(&all);
        ::sigprocmask(SIG_BLOCK, &all, nullptr);
        const auto start = [&] {
            ::prctl(PR_SET_PDEATHSIG, SIGKILL);
            ::sigprocmask(SIG_SETMASK, &earlier, nullptr);
            for (const auto& [name, value] : variables) {
                ::setenv(name.c_str(), value.c_str(), 1);
            }
            ::execvp(command.front().c_str(), argument_vector(command).data());
            const int error = errno;
            ::_exit(::write(failure[1], &error, sizeof error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        };
        supervise(parent, start, failure[1], reports[1]);
    }
    int error = errno;
    // A reader that has gone must not keep this process from cleaning up.
    std::signal(SIGPIPE, SIG_IGN);
    ::close(failure[1]);
    ::close(reports[1]);
    reports_ = reports[0];
    const bool failed = supervisor_ < 0 || ::read(reports_, &pid_, sizeof pid_) <= 0 || pid_ < 0 ||
                        ::read(failure[0], &error, sizeof error) > 0;
    ::close(failure[0]);
    if (failed) {
        throw InputError(
            "cannot start {}: {}{}", command.front(),
            error == ENOENT ? "there is no such command" : std::strerror(error),
            command.front().ends_with(".py") ? "; name the interpreter too, as in -- python train.py" : "");
    }
    ::fcntl(reports_, F_SETFL, O_NONBLOCK);
}

WatchedProcess::~WatchedProcess() {
    kill_descendants();
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    ::close(reports_);
}

int WatchedProcess::signal_all(int signal) const {
    const std::vector<pid_t> all = descendants(supervisor_);
    std::ranges::for_each(all, [&](pid_t process) { ::kill(process, signal); });
    return static_cast<int>(all.size());
}

void WatchedProcess::take_signal(const siginfo_t& signal) {
    const bool is_echo = signal.si_signo == last_signal_.si_signo && now_ns() - last_signal_ns_ < echo_ns &&
                         (signal.si_pid == supervisor_) != (last_signal_.si_pid == supervisor_);
    if (is_echo) {
        return;
    }
    last_signal_ = signal;
    last_signal_ns_ = now_ns();
    // The terminal sends its keys to the program too, which may be a debugger that goes on.
    const bool is_typed =
        signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
    if (!is_typed && !status_) {
        // To the program alone: a data loader's workers would die of it, and take a checkpoint with them.
        ::kill(pid_, signal.si_signo);
    }
    if (!asks_to_end(signal.si_signo)) {
        return;
    }
    presses_ = now_ns() - last_interrupt_ns_ < grace_ns / 4 ? presses_ + 1 : 1;
    last_interrupt_ns_ = now_ns();
    was_asked_to_end_ |= !is_typed;
    if (presses_ >= presses_to_kill) {
        signal_all(SIGKILL);
    } else if (is_typed && presses_ + 1 == presses_to_kill) {
        print_message("Ctrl+C once more kills the program");
    }
}

void WatchedProcess::take_signals() {
    siginfo_t signal{};
    for (timespec limit = replay_position; ::sigtimedwait(&awaited_, &signal, &limit) > 0; limit = {}) {
        if (signal.si_signo != SIGCHLD) {
            take_signal(signal);
        }
    }
}

void WatchedProcess::end() {
    signal_all(SIGTERM);
    was_asked_to_end_ = true;
    deadline_ns_ = now_ns() + grace_ns;
}

std::optional<WatchedProcess::Ending> WatchedProcess::wait() {
    take_signals();
    if (deadline_ns_ != 0 && now_ns() > deadline_ns_) {
        signal_all(SIGKILL);
    }
    // If the supervisor is killed, so is the program.
    int status = SIGKILL;
    if (::read(reports_, &status, sizeof status) < 0) {
        return std::nullopt;
    }
    status_ = status;
    const bool exited = WIFEXITED(status);
    const bool succeeded = exited && WEXITSTATUS(status) == 0;
    const bool just_pressed = last_interrupt_ns_ != 0 && now_ns() - last_interrupt_ns_ < grace_ns;
    return Ending{
        ending_text(exited, exited ? WEXITSTATUS(status) : WTERMSIG(status)), succeeded,
        was_asked_to_end_ || (!succeeded && (just_pressed || (!exited && WTERMSIG(status) == SIGINT)))};
}

bool WatchedProcess::wait_for_all(double seconds) {
    const std::int64_t end = now_ns() + static_cast<std::int64_t>(seconds * 1e9);
    while (!descendants(supervisor_).empty()) {
        if (now_ns() > end) {
            return false;
        }
        take_signals();
    }
    return true;
}

int WatchedProcess::end_leftovers(bool at_once) {
    if (wait_for_all(at_once ? 1 : 5)) {
        return 0;
    }
    const int count = signal_all(SIGTERM);
    // The program may have been a shell script, whose Python is now saving its checkpoint.
    const auto may_be_saving = [&] {
        return was_asked_to_end_ && deadline_ns_ == 0 &&
               std::ranges::any_of(descendants(supervisor_), has_handler_for_sigterm);
    };
    while (!wait_for_all(2)) {
        if (!may_be_saving()) {
            signal_all(SIGKILL);
            wait_for_all(2);
            break;
        }
    }
    return count;
}

}  // namespace graphstep
