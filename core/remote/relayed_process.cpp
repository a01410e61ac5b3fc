#include "core/remote/relayed_process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <cstring>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/protocol/child_process.h"
#include "core/protocol/request_files.h"
#include "core/run/supervisor.h"

namespace graphstep {

RelayedProcess::RelayedProcess(Link& link, const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& variables, Terminal terminal,
                               Rewording rewording)
    : link_(link), rewording_(std::move(rewording)) {
    std::array<int, 3> theirs{-1, -1, -1};
    open_terminal(terminal, theirs);
    const int controlling = std::ranges::max(theirs);
    for (int stream = 0; stream < 3; ++stream) {
        if (std::array<int, 2> ends{}; theirs[stream] < 0) {
            if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
                throw InputError("cannot start the program: {}", std::strerror(errno));
            }
            theirs[stream] = ends[stream == STDIN_FILENO ? 0 : 1];
            pipes_[stream] = ends[stream == STDIN_FILENO ? 1 : 0];
            ::fcntl(pipes_[stream], F_SETFL, O_NONBLOCK);
        }
    }
    const std::vector<std::string> environment = environment_with(variables);
    const std::vector<char*> words = argument_vector(command);
    const std::vector<char*> entries = argument_vector(environment);
    pid_ = ::fork();
    if (pid_ == 0) {
        ::setsid();
        ::ioctl(controlling, TIOCSCTTY, 0);
        ::prctl(PR_SET_PDEATHSIG, SIGTERM);
        for (const int number : forwarded_signals) {
            std::signal(number, SIG_DFL);
        }
        for (int stream = 0; stream < 3; ++stream) {
            ::dup2(theirs[stream], stream);
        }
        ::execve(words.front(), words.data(), entries.data());
        ::_exit(EXIT_FAILURE);
    }
    if (pid_ < 0) {
        throw InputError("cannot start the program: {}", std::strerror(errno));
    }
    for (const int descriptor : theirs) {
        ::close(descriptor);
    }
    sender_ = std::thread([this] { send_output(); });
}

// The client's own terminal echoes and edits lines. Where none can be opened, pipes do.
void RelayedProcess::open_terminal(Terminal terminal, std::array<int, 3>& theirs) {
    if (std::ranges::count(terminal.has, true) == 0) {
        return;
    }
    const int master = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    const char* name =
        master >= 0 && ::grantpt(master) == 0 && ::unlockpt(master) == 0 ? ::ptsname(master) : nullptr;
    const int slave = name == nullptr ? -1 : ::open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    termios modes{};
    if (::tcgetattr(slave, &modes) == 0) {
        modes.c_lflag = (modes.c_lflag & ~(ECHO | ECHONL)) | NOFLSH;
        modes.c_oflag &= ~OPOST;
        ::tcsetattr(slave, TCSANOW, &modes);
        const winsize size{static_cast<unsigned short>(terminal.rows),
                           static_cast<unsigned short>(terminal.columns)};
        ::ioctl(slave, TIOCSWINSZ, &size);
        for (int stream = 0; stream < 3; ++stream) {
            theirs[stream] = terminal.has[stream] ? ::fcntl(slave, F_DUPFD_CLOEXEC, 3) : -1;
        }
        terminal_ = master;
        reads_terminal_ = terminal.has[STDIN_FILENO];
        terminal_stream_ = terminal.has[STDOUT_FILENO] ? STDOUT_FILENO : STDERR_FILENO;
    } else {
        ::close(master);
    }
    ::close(slave);
}

RelayedProcess::~RelayedProcess() {
    // Nobody is left to see the program's output, so it gets only this long to save its work.
    constexpr std::int64_t longest_wait_ns = 20'000'000'000;
    signal(SIGTERM);
    for (const std::int64_t end = now_ns() + longest_wait_ns; !ending();) {
        if (now_ns() > end) {
            signal(SIGKILL);
            link_.abandon();
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    sender_.join();
    for (const int descriptor : {terminal_, pipes_[0], pipes_[1], pipes_[2]}) {
        ::close(descriptor);
    }
}

void RelayedProcess::signal(int number) const {
    if (!status_) {
        ::kill(pid_, number);
    }
}

void RelayedProcess::take(const Message& message) {
    constexpr char control_c = 3;
    constexpr char control_d = 4;
    const std::string type = message.body.at("type");
    if (type == "input" && !message.payload.empty()) {
        unfed_ += message.payload;
    } else if (type == "input" && reads_terminal_) {
        unfed_ += control_d;
    } else if (type == "input") {
        ::close(std::exchange(pipes_[STDIN_FILENO], -1));
    } else if (type == "unread") {
        unread_.at(message.body.at("stream")) = true;
    } else if (type == "signal" && (!message.body.at("typed") || ::write(terminal_, &control_c, 1) != 1)) {
        signal(message.body.at("number"));
    }
}

pollfd RelayedProcess::feed() {
    const int input = reads_terminal_ ? terminal_ : pipes_[STDIN_FILENO];
    if (unfed_.empty()) {
        return {-1};
    }
    const ssize_t count = ::write(input, unfed_.data(), unfed_.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        unfed_.clear();
        return {-1};
    }
    unfed_.erase(0, std::max<ssize_t>(count, 0));
    if (unfed_.empty()) {
        link_.send({{{"type", "taken"}}});
    }
    return {unfed_.empty() ? -1 : input, POLLOUT};
}

void RelayedProcess::send_output() {
    std::array<pollfd, 3> sources{{{terminal_, POLLIN}, {pipes_[1], POLLIN}, {pipes_[2], POLLIN}}};
    std::string buffer(1 << 16, '\0');
    // A process that has slipped away may hold a pipe open, so the pipes' ends cannot be relied on.
    for (bool last = false, heard = true; !last || heard;) {
        last = ended_;
        heard = ::poll(sources.data(), sources.size(), last ? 0 : 20) != 0;
        for (int index = 0; index < 3; ++index) {
            pollfd& source = sources[index];
            const ssize_t count = source.revents != 0 ? ::read(source.fd, buffer.data(), buffer.size()) : 0;
            if (count > 0) {
                std::string text = buffer.substr(0, count);
                if (index != STDOUT_FILENO) {
                    replace_all(text, rewording_.first, rewording_.second);
                }
                link_.send_in_turn({{{"type", "output"}, {"stream", index == 0 ? terminal_stream_ : index}},
                                    std::move(text)});
            } else if (source.revents != 0 && (count == 0 || (errno != EAGAIN && errno != EINTR))) {
                source.fd = -1;
            }
            if (index != 0 && unread_[index].exchange(false)) {
                ::close(std::exchange(pipes_[index], source.fd = -1));
            }
        }
    }
    drained_ = true;
}

std::optional<int> RelayedProcess::ending() {
    if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) != 0) {
        status_ = status;
        ended_ = true;
    }
    return drained_ ? status_ : std::nullopt;
}

}  // namespace graphstep
