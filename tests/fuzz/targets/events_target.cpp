#include "core/report/event_json.h"
#include "core/report/log_report.h"
#include "tests/core/log_fixtures.h"
#include "tests/fuzz/targets/fuzz_target.h"
#include "tests/fuzz/targets/log_chunks.h"

namespace graphstep {
namespace {

void check_events(std::string_view chunks) {
    const std::filesystem::path file = seal_chunks(chunks);
    const LogSummary summary = summarize_log(file);
    json_text(log_json(summary));
    log_text(summary);
    LogSymbols names;
    read_events(file, names, [&](const Event& event) { json_text(event_json(event, names)); });
}

}  // namespace

FuzzTarget events_target() {
    LogBuilder log = log_with_every_event();
    // Or most changes would be to the stacks.
    log.names.symbols.frames = {{"t.py", 1, "f"}};
    log.names.symbols.stacks.assign(30, {no_id, 0});
    const std::filesystem::path file = scratch_file("seed.gslog", "");
    log.write(file, 8);
    return {"events", check_events, {chunks_of_log(file)}, "b0 b128 b255"};
}

}  // namespace graphstep
