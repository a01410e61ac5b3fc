// The input is a line for each row: a table's number and the values. Damage to the container is SQLite's to
// find.
#include "core/base/text.h"
#include "core/export/trace_report.h"
#include "core/import/trace_import.h"
#include "core/log/database.h"
#include "core/timeline/kernel_diff.h"
#include "tests/fuzz/targets/fuzz_target.h"
#include "tests/fuzz/targets/product_uses.h"

namespace graphstep {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 10> nsight_tables{{
    {"StringIds", "id, value"},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, correlationId, nameId"},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     "start, end, globalPid, deviceId, streamId, correlationId, demangledName, graphNodeId, gridX"},
    {"CUPTI_ACTIVITY_KIND_MEMCPY",
     "start, end, globalPid, deviceId, streamId, correlationId, copyKind, bytes"},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "start, end, globalPid, deviceId, streamId, correlationId, graphId"},
    {"CUPTI_ACTIVITY_KIND_CUDA_EVENT", "globalPid, streamId, correlationId, eventId"},
    {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
     "start, end, globalPid, streamId, correlationId, eventId, syncType"},
    {"NVTX_EVENTS", "start, end, globalTid, eventType, text"},
    {"CUDA_GRAPH_NODE_EVENTS", "start, globalTid, graphNodeId, originalGraphNodeId"},
    {"GPU_METRICS", "timestamp, metricId, value"},
}};

constexpr std::string_view nsight_rows = R"(0 1 cudaLaunchKernel_v7000
0 2 cudaGraphLaunch_v10000
0 3 gemm
1 10 20 16777217 1 1
1 30 40 16777217 4 2
1 45 50 33554434 1 2
2 25 60 16777216 0 7 1 3 - 8
2 70 80 16777216 0 9 4 3 12 8
2 80 90 16777216 0 9 4 3 13 8
3 61 65 16777216 0 7 2 2 64
4 55 95 33554432 1 7 1 5
5 16777216 7 2 6
6 26 27 16777216 9 3 6 2
7 0 44 16777217 59 step
7 5 - 16777217 59 open
7 8 90 16777217 60 range
7 9 - 16777217 34 mark
8 6 16777217 11 -
8 7 16777217 12 11
9 10 1 50
9 60 1 -3
)";

void check_nsight(std::string_view text) {
    const std::filesystem::path file = scratch_file("export.sqlite", "");
    Database database(file, Database::Access::write);
    database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    for (const std::string_view line : split(trimmed(text), "\n")) {
        const std::vector<std::string_view> words = split(line, " ");
        const std::int64_t number = parse_integer(words.front()).value_or(no_id);
        if (number < 0 || number >= std::ssize(nsight_tables)) {
            throw InputError("there is no such table");
        }
        const auto [table, columns] = nsight_tables.at(number);
        const std::size_t count = split(columns, ",").size();
        database.execute(fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", table, columns));
        std::string values = "nullif(?, '-')";
        for (std::size_t column = 1; column < count; ++column) {
            values += ", nullif(?, '-')";
        }
        Statement insert(database, fmt::format("INSERT INTO {} VALUES ({})", table, values));
        for (const std::string_view word : std::span(words).subspan(1, std::min(words.size() - 1, count))) {
            parse_integer(word) ? insert.bind(*parse_integer(word)) : insert.bind(word);
        }
        insert.step();
    }
    database.execute("COMMIT");

    const auto timeline = std::make_shared<const Timeline>(import_trace(file));
    trace_json(*timeline);
    trace_text(timeline);
    use_timeline(timeline);
    require_property(!KernelDiff(Arrangement({timeline, timeline}, {}, Medium::data)).different(),
                     "a trace equals itself");
}

}  // namespace

FuzzTarget nsight_target() {
    return {"nsight",
            check_nsight,
            {std::string(nsight_rows)},
            "4294967295 cudaStreamSynchronize ncclKernel 39 70 71 1e999"};
}

}  // namespace graphstep
