#include "core/run/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "core/base/temp_file_cleaner.h"
#include "core/base/text.h"

namespace graphstep {

std::vector<pid_t> descendants(pid_t except) {
    std::multimap<pid_t, pid_t> children;
    std::error_code gone;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
        const std::optional<std::int64_t> pid = parse_integer(entry.path().filename().string());
        std::string stat;
        // "PID (NAME) STATE PARENT ...", where the name may hold anything.
        if (pid && std::getline(std::ifstream(entry.path() / "stat"), stat, '\0')) {
            const std::vector<std::string_view> fields =
                split(std::string_view(stat).substr(stat.rfind(')') + 2), " ");
            if (fields.size() > 1 && fields[0] != "Z" && !TempFileCleaner::is_one(static_cast<pid_t>(*pid))) {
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
    std::erase(found, except);
    return {found.begin() + 1, found.end()};
}

void kill_descendants() {
    // One may fork while the others are being killed.
    std::vector<pid_t> left;
    for (int round = 0; round < 100 && !(left = descendants()).empty(); ++round) {
        std::ranges::for_each(left, [](pid_t process) { ::kill(process, SIGKILL); });
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

void supervise(pid_t parent, const std::function<void()>& start, int start_pipe, int pipe) {
    // Orphans become this process's children, so that none can slip away.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    ::prctl(PR_SET_PDEATHSIG, SIGCHLD);
    const pid_t program = ::fork();
    if (program == 0) {
        start();
    }
    ::close(start_pipe);
    // Neither a signal to the job's process group nor `pkill graphstep` must reach it.
    ::setpgid(0, 0);
    ::prctl(PR_SET_NAME, "run-supervisor");
    const auto tell = [&](int number) { return ::write(pipe, &number, sizeof number) > 0; };
    tell(program);
    sigset_t all;
    ::sigfillset(&all);
    while (::getppid() == parent) {
        int status = 0;
        pid_t ended = 0;
        while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
            if (ended == program) {
                tell(status);
                ::kill(parent, SIGCHLD);
            }
        }
        if (ended < 0) {
            break;
        }
        // Whoever takes the program's parent for graphstep means graphstep.
        if (const int signal = ::sigwaitinfo(&all, nullptr);
            std::ranges::count(forwarded_signals, signal) > 0) {
            ::kill(parent, signal);
        }
    }
    kill_descendants();
    ::_exit(EXIT_SUCCESS);
}

}  // namespace graphstep
