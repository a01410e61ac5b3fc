#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace graphstep {

/// For exec. It points into `command`.
std::vector<char*> argument_vector(const std::vector<std::string>& command);
/// This process's variables as NAME=value, with `variables` in place of their namesakes.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables);
/// "exited with status 1", or "was killed by signal 11 (Segmentation fault)".
std::string ending_text(bool exited, int status_or_signal);

/// A program whose stdin and stdout are one socket to this process. Destruction kills it.
class ChildProcess {
public:
    enum class Attachment {
        /// Shares stderr and the process group, and gets this process's stdin as descriptor 3.
        terminal,
        /// Has a process group of its own, and its stderr can be read from `error_descriptor()`.
        background,
        /// As `background`, but without a terminal, where reading would stop it.
        detached,
        /// Can ask questions on this process's terminal, but is deaf to Ctrl+C. Its stderr can be read.
        prompting,
    };

    /// `variables` are added to its environment. Throws `InputError` if the program cannot be started.
    ChildProcess(const std::vector<std::string>& command, Attachment attachment,
                 const std::map<std::string, std::string>& variables = {});
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    int descriptor() const { return socket_; }
    int error_descriptor() const { return errors_; }

    /// A child that has gone is not an error here; `ending()` reports it.
    void send(std::string_view bytes) const;
    void close_input() const;
    void kill(int signal = SIGKILL) const;
    /// An `ending_text`, once it has ended.
    std::optional<std::string> ending() const;

private:
    pid_t pid_ = -1;
    int socket_ = -1;
    int errors_ = -1;
    Attachment attachment_;
};

}  // namespace graphstep
