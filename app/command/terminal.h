#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/interrupts.h"
#include "core/base/messages.h"
#include "core/protocol/engine_client.h"

namespace graphstep {

/// Writes a result to stdout. Throws `InputError` if that fails, as on a full disk.
void print_result(std::string_view text);

/// What to show until an engine reports.
Progress starting_engine(const Host& host);

/// Shows progress on stderr: in place on a terminal, else as a line every few seconds.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine();

    void operator()(const Progress& progress);

private:
    bool on_terminal_;
    bool shown_ = false;
    std::int64_t last_line_ns_;
};

}  // namespace graphstep
