#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace graphstep {

/// For exec. It points into `command`.
std::vector<char*> argument_vector(const std::vector<std::string>& command);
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
    };

    /// Throws `InputError` if the program cannot be started.
    ChildProcess(const std::vector<std::string>& command, Attachment attachment);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    int descriptor() const { return socket_; }
    int error_descriptor() const { return errors_; }

    /// A child that has gone is not an error here; `ending()` reports it.
    void send(std::string_view bytes) const;
    void close_input() const;
    void kill() const;
    /// An `ending_text`, once it has ended.
    std::optional<std::string> ending() const;

private:
    pid_t pid_ = -1;
    int socket_ = -1;
    int errors_ = -1;
    Attachment attachment_;
};

}  // namespace graphstep
