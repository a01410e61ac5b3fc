#include "core/protocol/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/base/error.h"
#include "core/base/scope_exit.h"

namespace graphstep {

std::vector<char*> argument_vector(const std::vector<std::string>& command) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (const std::string& word : command) {
        words.push_back(const_cast<char*>(word.c_str()));
    }
    words.push_back(nullptr);
    return words;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (!variables.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
            entries.emplace_back(*entry);
        }
    }
    for (const auto& [name, value] : variables) {
        entries.push_back(fmt::format("{}={}", name, value));
    }
    return entries;
}

std::string ending_text(bool exited, int status_or_signal) {
    return exited
               ? fmt::format("exited with status {}", status_or_signal)
               : fmt::format("was killed by signal {} ({})", status_or_signal, ::strsignal(status_or_signal));
}

ChildProcess::ChildProcess(const std::vector<std::string>& command, Attachment attachment,
                           const std::map<std::string, std::string>& variables)
    : attachment_(attachment) {
    const bool has_stdin = ::fcntl(STDIN_FILENO, F_GETFD) >= 0;
    // A socket, unlike a pipe, can be written after the reader has gone without raising SIGPIPE.
    std::array<int, 2> link{-1, -1};
    std::array<int, 2> errors{-1, -1};
    const ScopeExit close_child_ends([&] {
        ::close(link[1]);
        ::close(errors[1]);
    });
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link.data()) != 0 ||
        (attachment != Attachment::terminal && ::pipe2(errors.data(), O_CLOEXEC) != 0)) {
        throw InputError("cannot start {}: {}", command.front(), std::strerror(errno));
    }

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    constexpr int passed_stdin = 3;
    posix_spawn_file_actions_adddup2(&actions, link[1], STDOUT_FILENO);
    if (attachment != Attachment::terminal) {
        posix_spawn_file_actions_adddup2(&actions, errors[1], STDERR_FILENO);
        sigset_t interrupt;
        ::sigemptyset(&interrupt);
        ::sigaddset(&interrupt, SIGINT);
        posix_spawnattr_setsigmask(&attributes, &interrupt);
        posix_spawnattr_setflags(&attributes, attachment == Attachment::background ? POSIX_SPAWN_SETPGROUP
                                              : attachment == Attachment::detached ? POSIX_SPAWN_SETSID
                                                                                   : POSIX_SPAWN_SETSIGMASK);
    }
    if (attachment == Attachment::terminal && has_stdin) {
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, passed_stdin);
    } else {
        posix_spawn_file_actions_addopen(&actions, passed_stdin, "/dev/null", O_RDONLY, 0);
    }
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDIN_FILENO);

    const std::vector<char*> words = argument_vector(command);
    const std::vector<std::string> environment = environment_with(variables);
    // A shell between ssh and its proxy may unblock the signal, but leaves it ignored.
    struct sigaction on_interrupt{};
    const bool shielded = attachment == Attachment::prompting &&
                          ::sigaction(SIGINT, nullptr, &on_interrupt) == 0 &&
                          std::signal(SIGINT, SIG_IGN) != SIG_ERR;
    const int error = ::posix_spawnp(&pid_, words.front(), &actions, &attributes, words.data(),
                                     argument_vector(environment).data());
    if (shielded) {
        ::sigaction(SIGINT, &on_interrupt, nullptr);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error != 0) {
        ::close(link[0]);
        ::close(errors[0]);
        throw InputError("cannot start {}: {}", command.front(), std::strerror(error));
    }
    socket_ = link[0];
    errors_ = errors[0];
}

ChildProcess::~ChildProcess() {
    kill();
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
    ::close(socket_);
    ::close(errors_);
}

void ChildProcess::send(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return;
        }
        bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
}

void ChildProcess::close_input() const {
    ::shutdown(socket_, SHUT_WR);
}

void ChildProcess::kill(int signal) const {
    // The child is reaped only in the destructor, so its pid cannot have been reused.
    const bool leads_group = attachment_ == Attachment::background || attachment_ == Attachment::detached;
    ::kill(leads_group ? -pid_ : pid_, signal);
}

std::optional<std::string> ChildProcess::ending() const {
    siginfo_t info{};
    if (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
        return "has gone";
    }
    if (info.si_pid == 0) {
        return std::nullopt;
    }
    return ending_text(info.si_code == CLD_EXITED, info.si_status);
}

}  // namespace graphstep
