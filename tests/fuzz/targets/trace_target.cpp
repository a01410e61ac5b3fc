#include "core/export/diff_tables.h"
#include "core/export/trace_report.h"
#include "core/import/trace_import.h"
#include "core/timeline/chrome_trace.h"
#include "tests/fuzz/targets/fuzz_target.h"
#include "tests/fuzz/targets/product_uses.h"

namespace graphstep {
namespace {

constexpr std::string_view profiler_trace =
    R"({"schemaVersion":1,"cuda_runtime_version":12040,"deviceProperties":[{"id":0,"name":"GPU"}],"traceEvents":[
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":9,"tid":9,"ts":1000,"dur":300},
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":9,"tid":9,"ts":1005.5,"dur":20,"args":{"Input Dims":[[2,3]]}},
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":1010,"dur":5,"args":{"correlation":1}},
{"ph":"X","cat":"cuda_runtime","name":"cudaEventRecord","pid":9,"tid":9,"ts":1026,"dur":1,"args":{"correlation":2}},
{"ph":"X","cat":"cuda_runtime","name":"cudaStreamWaitEvent","pid":9,"tid":9,"ts":1028,"dur":1,"args":{"correlation":3}},
{"ph":"X","cat":"cuda_runtime","name":"cudaGraphLaunch","pid":9,"tid":9,"ts":1040,"dur":10,"args":{"correlation":4}},
{"ph":"X","cat":"cuda_runtime","name":"cudaDeviceSynchronize","pid":9,"tid":9,"ts":1060,"dur":145,"args":{"correlation":5}},
{"ph":"X","cat":"kernel","name":"void at::elementwise_kernel<4, AddFunctor>(int) const","pid":0,"tid":1,"ts":1020,"dur":40,"args":{"correlation":1,"device":0,"stream":1}},
{"ph":"X","cat":"cuda_sync","name":"Stream Wait Event","pid":0,"tid":2,"ts":1029,"dur":0,"args":{"correlation":3,"wait_on_stream":1,"wait_on_cuda_event_record_corr_id":2}},
{"ph":"X","cat":"gpu_memset","name":"Memset","pid":0,"tid":2,"ts":1080,"dur":20,"args":{"correlation":4}},
{"ph":"X","cat":"kernel","name":"_Z4reluPf","pid":0,"tid":2,"ts":1100,"dur":60,"args":{"correlation":4}}
]})";

constexpr std::string_view chrome_events = R"([
{"ph":"M","name":"process_name","pid":1,"args":{"name":"browser"}},
{"ph":"M","name":"thread_name","pid":1,"tid":2,"args":{"name":"w\u00f6rker"}},
{"ph":"B","name":"outer","pid":1,"tid":2,"ts":1},
{"ph":"s","cat":"flow","id":1,"pid":1,"tid":2,"ts":2},
{"ph":"i","name":"C:\path","s":"g","pid":1,"tid":2,"ts":3},
{"ph":"E","pid":1,"tid":2,"ts":5},
{"ph":"X","name":"later","pid":1,"tid":3,"ts":"6","dur":2e0},
{"ph":"f","cat":"flow","id":1,"bp":"e","pid":1,"tid":3,"ts":7},
{"ph":"b","cat":"net","name":"load","id2":{"local":"0x1"},"pid":1,"ts":2},
{"ph":"e","cat":"net","name":"load","id2":{"local":"0x1"},"pid":1,"ts":4},
{"ph":"C","name":"counter","ts":1,"args":{"value":inf}},
)";

std::string rank_trace(int rank) {
    return fmt::format(
        R"({{"distributedInfo":{{"backend":"nccl","rank":{0},"world_size":2}},"host_name":"node{0}","baseTimeNanoseconds":1000,"traceEvents":[
{{"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":9,"tid":9,"ts":100,"dur":900}},
{{"ph":"X","cat":"user_annotation","name":"gloo:all_reduce","pid":9,"tid":8,"ts":{1},"dur":{2},"args":{{"Input Dims":[[4]],"Input type":["float"]}}}},
{{"ph":"X","cat":"kernel","name":"ncclKernel_AllReduce","pid":0,"tid":2,"ts":1{1},"dur":{2},"args":{{"Collective name":"allreduce","Process Group Name":"0","Process Group Ranks":"[0, 1]","In msg nelems":4}}}},
{{"ph":"X","cat":"kernel","name":"ncclKernel_AllGather","pid":0,"tid":2,"ts":2{1},"dur":{2}}}
]}})",
        rank, 200 + 300 * rank, 400 - 300 * rank);
}

TimelinePtr imported(std::string_view text) {
    return std::make_shared<const Timeline>(import_trace(scratch_file("trace.json", text)));
}

std::string exported(const TimelinePtr& timeline) {
    std::string text;
    write_chrome_trace({{timeline}, {}, Medium::data}, {}, [&](std::string_view piece) { text += piece; });
    return text;
}

void check_trace(std::string_view text) {
    static const TimelinePtr other = imported(profiler_trace);
    const std::filesystem::path file = scratch_file("trace.json", text);
    if (kind_of_file(file) != FileKind::trace) {
        throw InputError("it is no trace");
    }
    const auto timeline = std::make_shared<const Timeline>(import_trace(file));
    for (RowId row = 0; row < std::ssize(timeline->rows); ++row) {
        const auto overlap = [](const Slice& left, const Slice& right) {
            return left.time.duration_ns < 0 || left.time.end_ns() > right.time.start_ns;
        };
        const std::span<const Slice> slices = timeline->slices(row);
        require_property(std::ranges::adjacent_find(slices, overlap) == slices.end(),
                         "a row's slices follow one another");
    }
    trace_json(*timeline);
    trace_text(timeline);
    use_timeline(timeline);
    const Arrangement both({other, timeline}, {}, Medium::data);
    const KernelDiff diff(both);
    kernel_diff_json(diff, "left", "right");
    table_text(kernel_diff_table(diff, "left", "right"));
    if (membership_of_trace(file, TraceOptions().progress)) {
        static const std::filesystem::path peer = scratch_file("peer.json", rank_trace(0));
        use_as_ranks(peer, file);
    }
}

}  // namespace

FuzzTarget trace_target() {
    return {"trace",
            check_trace,
            {std::string(profiler_trace), std::string(chrome_events), rank_trace(1),
             exported(imported(profiler_trace))},
            "I R t S F C [memory] ProfilerStep#1 step graph_replay counter python_function "
            "gpu_user_annotation gpu_memcpy Trace ac2g cuda_driver "
            "cudaStreamSynchronize "
            "cudaEventSynchronize process_sort_index thread_sort_index sort_index otherData environment "
            "hip_runtime_version torch_version nccl_version forward backward collective module idle arrivals "
            "collectives syncs bookkeeping python send recv \xff\xfe \xef\xbb\xbf \x1f\x8b"};
}

}  // namespace graphstep
