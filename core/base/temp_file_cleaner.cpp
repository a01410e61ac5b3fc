#include "core/base/temp_file_cleaner.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>

namespace graphstep {
namespace {

// A shell, because a fork would keep the owner's memory alive. Its input ends without a line only if the
// owner has died. The second pass takes what the owner's children wrote before they noticed.
constexpr const char* cleaner_script = R"(read -r _ || { rm -rf -- "$@"; sleep 1; rm -rf -- "$@"; })";

struct CleanerProcesses {
    std::mutex mutex;
    std::set<pid_t> processes;
};

/// Never destroyed, since a static object may own a cleaner.
CleanerProcesses& cleaners() {
    static auto* const all = new CleanerProcesses;
    return *all;
}

/// In a session of its own, so that a signal to the owner's group spares it.
pid_t spawn_cleaner(const std::vector<std::filesystem::path>& paths, int input) {
    std::vector<const char*> words{"sh", "-c", cleaner_script, "graphstep-cleaner"};
    for (const std::filesystem::path& path : paths) {
        words.push_back(path.c_str());
    }
    words.push_back(nullptr);
    const char* inherited = std::getenv("PATH");
    std::string search_path = std::string("PATH=/usr/bin:/bin:") + (inherited != nullptr ? inherited : "");
    const std::array<char*, 2> environment{search_path.data(), nullptr};

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t process = -1;
    const int error = ::posix_spawn(&process, "/bin/sh", &actions, &attributes,
                                    const_cast<char* const*>(words.data()), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error == 0 ? process : -1;
}

}  // namespace

TempFileCleaner::TempFileCleaner(const std::vector<std::filesystem::path>& paths) {
    // A socket, unlike a pipe, can be written after the reader has gone without raising SIGPIPE.
    std::array<int, 2> ends{-1, -1};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        return;
    }
    const std::scoped_lock lock(cleaners().mutex);
    line_ = ends[0];
    process_ = spawn_cleaner(paths, ends[1]);
    ::close(ends[1]);
    cleaners().processes.insert(process_);
}

TempFileCleaner::~TempFileCleaner() {
    if (process_ > 0) {
        ::send(line_, "\n", 1, MSG_NOSIGNAL);
        while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
        }
    }
    ::close(line_);
    const std::scoped_lock lock(cleaners().mutex);
    cleaners().processes.erase(process_);
}

bool TempFileCleaner::is_one(pid_t process) {
    const std::scoped_lock lock(cleaners().mutex);
    return cleaners().processes.contains(process);
}

}  // namespace graphstep
