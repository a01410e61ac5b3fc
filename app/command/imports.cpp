#include "app/command/imports.h"

#include "app/command/terminal.h"
#include "core/base/clock.h"
#include "core/export/opened_file.h"
#include "core/export/trace_report.h"

namespace graphstep {

ImportProgress terminal_progress(const std::string& stage) {
    constexpr std::int64_t pause_ns = 300'000'000;
    return [stage, line = std::make_shared<ProgressLine>(), last_ns = now_ns()](double fraction) mutable {
        if (now_ns() - last_ns > pause_ns) {
            (*line)({stage, fraction});
            last_ns = now_ns();
        }
    };
}

TimelinePtr import_for_counting(const std::string& file) {
    auto timeline =
        std::make_shared<const Timeline>(import_trace(file, {terminal_progress("Reading " + file), false}));
    print_warnings(notes_about(file, import_notes(*timeline)));
    return timeline;
}

}  // namespace graphstep
