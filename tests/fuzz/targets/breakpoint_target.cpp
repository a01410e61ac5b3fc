#include "core/debugger/breakpoint.h"
#include "core/debugger/stop_point.h"
#include "tests/core/fixtures.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

Capture capture_to_break_in() {
    CaptureBuilder builder;
    builder.run().op("view", 1, {}, 4, "a").op("add", 1, {}, 4, "a").op("mul", 2, {}, 4, "b.0");
    builder.op("mul", 2).op("mul", 2).op("relu", 3);
    builder.capture.runs[0].ops.edit(0).kind = OpKind::view;
    builder.capture.runs[0].calls.edit(0).outputs = {2};
    return builder.capture;
}

void check_breakpoint(std::string_view text) {
    static const Capture capture = capture_to_break_in();
    static const Outline outline = build_outline(capture);
    const Run& run = capture.main();
    unless_refused([&] {
        require_property(find_stop_point(capture, std::string(text)).position <= std::ssize(run.ops),
                         "--until names a place in the run");
    });
    const Breakpoint breakpoint = parse_breakpoint(capture.symbols, run, outline, text);
    const std::vector<NodeId>& nodes = breakpoint.nodes;
    require_property(!nodes.empty() && std::ranges::is_sorted(nodes) && nodes.front() > Outline::root &&
                         nodes.back() < std::ssize(outline.nodes),
                     "a breakpoint has places in the outline, in order");
    require_property(parse_breakpoint(capture.symbols, run, outline, breakpoint.text).nodes == nodes,
                     "a breakpoint's own text gives it again");
    require_property(breakpoint.condition.holds([](Quantity) { return 1.0; }).has_value(),
                     "a condition is decided if all figures are known");
}

}  // namespace

FuzzTarget breakpoint_target() {
    return {"breakpoint",
            check_breakpoint,
            {"op 2", "4", "module b.*", "type aten::m[au]l if abs > 1e4", "home/model.py:2", "Block",
             "model.py:1 if min <= -1 and max >= 1 or isinf", "nan", "if rel_error > 0.5", "a"},
            "inf isnan max_abs mean std error max_abs_err node: module: * ? [ \\ < >="};
}

}  // namespace graphstep
