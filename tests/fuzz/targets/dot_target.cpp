#include "core/export/trace_report.h"
#include "core/import/dump_capture.h"
#include "core/trace/validate.h"
#include "tests/fuzz/targets/fuzz_target.h"
#include "tests/fuzz/targets/product_uses.h"

namespace graphstep {
namespace {

constexpr std::string_view verbose_dump = R"(digraph dot {
subgraph cluster_1 {
label="graph_1" graph[style="dashed"];
"n0"[shape="record" label="{KERNEL | {ID | 0 (topoId: 3) | _Z5scaleIfEvPT_\<\<\<\{8,2,1\},128,16\>\>\>}}"];
"n1"[shape="rectangle" label="1\ngraph_2\n"];
"n2"[shape="record" label="{MEMCPY | {kind | DtoH (DEVICE)} | {{Width | 512} | {Height | 2} | {Depth | 1}}}"];
"n3"[shape="record" label="{CONDITIONAL | {Conditional Type | IF} | graph_3}"];
"n0" -> "n1" [headlabel=0];
"n1" -> "n2" -> "n3";
}
subgraph cluster_2 {
label="graph_2"
"n4"[shape="octagon" label="0\nleft\"quoted\"\n"];
"n5"[shape="record" label="{MEMSET | {{ID | elementSize | width | height} | {1 | 4 | 64 | 1}}}"];
}
}
)";

constexpr std::string_view plain_dump = R"DOT(// comment
strict digraph {
node [shape=box];
n0 [label="0\nMEMCPY\n(HtoD, 64)"];
/* comment */ n1 [label="1\nEVENT_RECORD"];
n2 [shape=octagon, label="2\nk<<<(1,2),3>>>"];
n0:port -> n1;
n0 -> n2;
{ n1 -> n3; }
n2 -> n3;
}
)DOT";

void check_dot(std::string_view text) {
    const std::filesystem::path file = scratch_file("dump.dot", text);
    if (kind_of_file(file) != FileKind::graph_dump) {
        throw InputError("it is no dump");
    }
    const DumpCapture made(import_graph_dump(file));
    require_property(unless_refused([&] { validate(made.capture); }), "a dump's capture is valid");
    dump_json(made.dump, true);
    dump_text(made.dump, true);
    use_graph(made.capture, build_outline(made.capture), StreamAnalysis(made.capture, 2), true);
}

}  // namespace

FuzzTarget dot_target() {
    return {"dot",
            check_dot,
            {std::string(verbose_dump), std::string(plain_dump)},
            "EMPTY HOST GRAPH MEM_ALLOC BATCH_MEM_OP Mrecord edge -> -- <<< \\ \xff\xfe"};
}

}  // namespace graphstep
