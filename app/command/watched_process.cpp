#include "app/command/watched_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/io/janitor.h"
#include "core/protocol/child_process.h"

namespace graphstep {
namespace {

using namespace std::chrono_literals;

constexpr timespec moment{0, 50'000'000};
constexpr std::int64_t grace_ns = 10'000'000'000;
constexpr int presses_to_kill = 3;

/// The living descendants of this process, but for its own janitors.
std::vector<pid_t> descendants() {
    std::multimap<pid_t, pid_t> children;
    std::error_code gone;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
        const std::optional<std::int64_t> pid = parse_integer(entry.path().filename().string());
        std::string stat;
        // "PID (NAME) STATE PARENT ...", where the name may hold anything.
        if (pid && std::getline(std::ifstream(entry.path() / "stat"), stat, '\0')) {
            const std::vector<std::string_view> fields =
                split(std::string_view(stat).substr(stat.rfind(')') + 2), " ");
            if (fields.size() > 1 && fields[0] != "Z" && !Janitor::is_one(static_cast<pid_t>(*pid))) {
                children.emplace(parse_integer(fields[1]).value_or(0), *pid);
            }
        }
    }
    std::vector<pid_t> found{::getpid()};
    for (std::size_t next = 0; next < found.size(); ++next) {
        for (auto [child, end] = children.equal_range(found[next]); child != end; ++child) {
            found.push_back(child->second);
        }
    }
    return {found.begin() + 1, found.end()};
}

int signal_descendants(int signal) {
    const std::vector<pid_t> all = descendants();
    for (const pid_t pid : all) {
        ::kill(pid, signal);
    }
    return static_cast<int>(all.size());
}

}  // namespace

WatchedProcess::WatchedProcess(const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& variables) {
    // Orphans become this process's children, so that none can slip away.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    std::signal(SIGCHLD, SIG_DFL);
    ::sigemptyset(&awaited_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) {
        // A signal that the caller ignores, as nohup does, stays ignored.
        struct sigaction action{};
        if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
            ::sigaddset(&awaited_, signal);
        }
    }
    sigset_t earlier;
    ::sigprocmask(SIG_BLOCK, &awaited_, &earlier);

    std::array<int, 2> failure{};
    pid_ = ::pipe2(failure.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
    if (pid_ < 0) {
        throw InputError("cannot start {}: {}", command.front(), std::strerror(errno));
    }
    int error = 0;
    if (pid_ == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::sigprocmask(SIG_SETMASK, &earlier, nullptr);
        for (const auto& [name, value] : variables) {
            ::setenv(name.c_str(), value.c_str(), 1);
        }
        ::execvp(command.front().c_str(), argument_vector(command).data());
        error = errno;
        ::_exit(::write(failure[1], &error, sizeof error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    // A reader that has gone must not keep this process from cleaning up.
    std::signal(SIGPIPE, SIG_IGN);
    ::close(failure[1]);
    const bool failed = ::read(failure[0], &error, sizeof error) > 0;
    ::close(failure[0]);
    if (failed) {
        ::waitpid(pid_, nullptr, 0);
        throw InputError(
            "cannot start {}: {}{}", command.front(),
            error == ENOENT ? "there is no such command" : std::strerror(error),
            command.front().ends_with(".py") ? "; name the interpreter too, as in -- python train.py" : "");
    }
}

WatchedProcess::~WatchedProcess() {
    // One may fork while the others are being killed.
    for (int round = 0; round < 100 && any_left(); ++round) {
        signal_descendants(SIGKILL);
        std::this_thread::sleep_for(10ms);
    }
}

void WatchedProcess::reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
        status_ = ended == pid_ ? status : status_;
    }
}

bool WatchedProcess::any_left() {
    const bool any = !descendants().empty();
    reap();
    return any;
}

// The terminal sends Ctrl+C to the program too, which may be a debugger that goes on.
void WatchedProcess::take_interrupt(const siginfo_t& signal) {
    presses_ = now_ns() - last_interrupt_ns_ < grace_ns / 4 ? presses_ + 1 : 1;
    last_interrupt_ns_ = now_ns();
    if (presses_ >= presses_to_kill) {
        signal_descendants(SIGKILL);
    } else if (signal.si_code != SI_KERNEL || signal.si_signo != SIGINT) {
        signal_descendants(signal.si_signo);
        deadline_ns_ = deadline_ns_ != 0 ? deadline_ns_ : now_ns() + grace_ns;
    } else if (presses_ + 1 == presses_to_kill) {
        print_message("Ctrl+C once more kills the program");
    }
}

void WatchedProcess::end() {
    signal_descendants(SIGTERM);
    deadline_ns_ = now_ns() + grace_ns;
}

std::optional<WatchedProcess::Ending> WatchedProcess::wait() {
    siginfo_t signal{};
    for (timespec limit = moment; ::sigtimedwait(&awaited_, &signal, &limit) > 0; limit = {}) {
        if (signal.si_signo != SIGCHLD) {
            take_interrupt(signal);
        }
    }
    if (deadline_ns_ != 0 && now_ns() > deadline_ns_) {
        signal_descendants(SIGKILL);
    }
    reap();
    if (!status_) {
        return std::nullopt;
    }
    const bool exited = WIFEXITED(*status_);
    const bool succeeded = exited && WEXITSTATUS(*status_) == 0;
    const bool just_pressed = last_interrupt_ns_ != 0 && now_ns() - last_interrupt_ns_ < grace_ns;
    return Ending{
        ending_text(exited, exited ? WEXITSTATUS(*status_) : WTERMSIG(*status_)), succeeded,
        deadline_ns_ != 0 || (!succeeded && (just_pressed || (!exited && WTERMSIG(*status_) == SIGINT)))};
}

bool WatchedProcess::wait_for_all(double seconds) {
    const std::int64_t end = now_ns() + static_cast<std::int64_t>(seconds * 1e9);
    while (any_left()) {
        if (now_ns() > end) {
            return false;
        }
        std::this_thread::sleep_for(10ms);
    }
    return true;
}

int WatchedProcess::end_leftovers(bool at_once) {
    if (wait_for_all(at_once ? 1 : 5)) {
        return 0;
    }
    const int count = signal_descendants(SIGTERM);
    if (!wait_for_all(2)) {
        signal_descendants(SIGKILL);
        wait_for_all(2);
    }
    return count;
}

}  // namespace graphstep
