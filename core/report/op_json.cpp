#include "core/report/op_json.h"

#include "core/analysis/operands.h"
#include "core/trace/describe.h"

namespace graphstep {

void each_op_json(const Capture& capture, const std::function<void(const Json&)>& take) {
    const Run& run = capture.main();
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        const Frame* const place = user_frame(capture.symbols, source_stack(run, op));
        Json json{{"id", id},
                  {"name", op_name(capture.symbols, op)},
                  {"module", module_path(capture.symbols, run, op.call)},
                  {"file", place != nullptr ? Json(place->file) : Json()},
                  {"line", place != nullptr ? Json(place->line) : Json()},
                  {"forward_op", op.forward_op != no_id ? Json(op.forward_op) : Json()},
                  {"inputs", Json::array()},
                  {"outputs", Json::array()}};
        for (const Operand& operand : operands_of(capture.symbols, run, id)) {
            const Tensor& tensor = run.tensors[operand.tensor];
            json[operand.is_output ? "outputs" : "inputs"].push_back({{"role", operand.role},
                                                                      {"tensor", operand.tensor},
                                                                      {"dtype", tensor.dtype},
                                                                      {"shape", tensor.sizes}});
        }
        take(json);
    }
}

}  // namespace graphstep
