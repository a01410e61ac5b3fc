#include "app/command/terminal.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::int64_t quiet_ns = 5'000'000'000;
constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

void print_result(std::string_view text) {
    if (std::fwrite(std::to_address(text.begin()), 1, text.size(), stdout) != text.size() ||
        std::fflush(stdout) != 0) {
        throw InputError("cannot write to standard output: {}", std::strerror(errno));
    }
}

Progress starting_engine(const Host& host) {
    // Short, since ssh may write a prompt over it.
    return {host ? "Connecting" : "Starting PyTorch"};
}

ProgressLine::ProgressLine() : on_terminal_(::isatty(STDERR_FILENO) != 0), last_line_ns_(now_ns()) {}

ProgressLine::~ProgressLine() {
    if (shown_) {
        std::fputs(erase_line, stderr);
    }
}

void ProgressLine::operator()(const Progress& progress) {
    const std::string text =
        (progress.fraction < 0 ? "" : fmt::format("[{:3.0f}%] ", 100 * progress.fraction)) +
        printable(progress.stage);
    if (on_terminal_) {
        // The cursor goes back to the margin, so that what the model prints overwrites the line.
        std::fputs(fmt::format("{}{}\r", erase_line, text).c_str(), stderr);
        shown_ = true;
    } else if (now_ns() - last_line_ns_ > quiet_ns) {
        print_message(text);
        last_line_ns_ = now_ns();
    }
}

}  // namespace graphstep
